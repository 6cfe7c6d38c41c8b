package paste

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
)

// logOwners finds the pod that a `kubectl logs` command names.
type logOwners struct {
	byName map[string]*corev1.Pod
	// unready are the pods that are not ready, and redacted those of them whose names were blanked out.
	unready, redacted []*corev1.Pod
}

func (o *logOwners) add(pod *corev1.Pod) {
	if o.byName[pod.Name] = pod; kube.PodReady(pod) || pod.Status.Phase == corev1.PodSucceeded {
		return
	}
	o.byName[stemOf(pod.Name)], o.unready = pod, append(o.unready, pod)
	if isRedacted(pod.Name) {
		o.redacted = append(o.redacted, pod)
	}
}

// find returns nil if the name fits no pod. A placeholder fits the only pod that is in trouble.
func (o *logOwners) find(name string) *corev1.Pod {
	pod, shared := o.byName[name], o.byName[numberedName(name, 2)] != nil
	switch {
	case pod != nil && !shared:
		return pod
	case len(o.redacted) == 1:
		return o.redacted[0]
	case len(o.unready) == 1 && isRedacted(name):
		return o.unready[0]
	}
	return nil
}

// emitLogs files each log under its pod.
func (j *joining) emitLogs() {
	owners := logOwners{byName: map[string]*corev1.Pod{}}
	for _, r := range j.of("Pod") {
		pod := r.object.(*corev1.Pod)
		owners.add(pod)
		if e := latest(r.events, message.ContainerOutput); e != nil {
			j.logs = append(j.logs, &pastedLog{Log: snapshot.Log{Pod: pod.Name, Lines: []string{e.Message}}, place: e.place, ofComponent: true})
		}
	}
	// A log of the previous run replaces the present one's as the account of how that ended.
	slices.SortStableFunc(j.logs, func(a, b *pastedLog) int {
		return strings.Compare(strconv.FormatBool(a.Previous), strconv.FormatBool(b.Previous))
	})
	for _, pasted := range j.logs {
		switch pod := owners.find(pasted.Pod + pasted.workload); {
		case len(pasted.Lines) == 0:
		case pod != nil:
			j.emitLog(pasted, pod)
		case !pasted.ofComponent:
			j.builder.Unreadable(pasted.String(), "it is a container's log, and the input does not show its pod")
		}
	}
}

// emitLog files a log under the container that is in trouble if the command named none.
func (j *joining) emitLog(pasted *pastedLog, pod *corev1.Pod) {
	log := pasted.Log
	log.Namespace, log.Pod, log.Origin = pod.Namespace, pod.Name, pasted.String()
	for _, c := range kube.Containers(pod) {

		mayBeMeant := pasted.Container == "" && !c.Init || c.Name == ""
		onlyOne := !c.Init && len(pod.Spec.Containers) == 1
		if c.Name == pasted.Container || (mayBeMeant && (!c.Status.Ready || onlyOne)) {
			log.Container, log.Previous = c.Name, true
			if j.builder.AddLog(log); !pasted.Previous {
				log.Previous = false
				j.builder.AddLog(log)
			}
			return
		}
	}
}
