package paste

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
)

// podFinder finds the pod that a `kubectl logs` command names.
type podFinder struct {
	byName map[string]*corev1.Pod
	// unready are the pods that are not ready, and redacted those of them whose names were blanked out.
	unready, redacted []*corev1.Pod
}

func (f *podFinder) add(pod *corev1.Pod) {
	f.byName[pod.Name] = pod
	if kube.PodReady(pod) || pod.Status.Phase == corev1.PodSucceeded {
		return
	}
	f.byName[kube.NameStem(pod.Name)] = pod
	f.unready = append(f.unready, pod)
	if isRedacted(pod.Name) {
		f.redacted = append(f.redacted, pod)
	}
}

// find returns nil if the name fits no pod. A placeholder fits the only pod that is in trouble.
func (f *podFinder) find(name string) *corev1.Pod {
	pod := f.byName[name]
	isShared := isRedacted(name) && f.byName[numberedName(name, 2)] != nil
	switch {
	case pod != nil && !isShared:
		return pod
	case len(f.redacted) == 1:
		return f.redacted[0]
	case len(f.unready) == 1 && isRedacted(name):
		return f.unready[0]
	}
	return nil
}

// emitLogs files each log under its pod.
func (j *joiner) emitLogs() {
	pods := podFinder{byName: map[string]*corev1.Pod{}}
	for _, node := range j.byKind["Node"] {
		if node.nodePods != nil {
			for _, pod := range node.nodePods.Pods {
				pods.byName[pod.Name] = pod
			}
		}
	}
	for _, r := range j.byKind["Pod"] {
		pod := r.object.(*corev1.Pod)
		pods.add(pod)
		if e := latest(r.events, message.ContainerOutput); e != nil {
			j.logs = append(j.logs, &pastedLog{Log: snapshot.Log{Pod: pod.Name, Lines: []string{e.Message}}, place: e.place, ofComponent: true})
		}
	}
	// The log of the previous run comes last, to replace the stand-in that the current one leaves.
	for _, previous := range []bool{false, true} {
		for _, pasted := range j.logs {
			if pasted.Previous == previous && len(pasted.Lines) > 0 {
				j.emitLog(pasted, pods.find(pasted.Pod+pasted.workload))
			}
		}
	}
}

func (j *joiner) emitLog(pasted *pastedLog, pod *corev1.Pod) {
	if pod == nil {
		if !pasted.ofComponent {
			j.builder.Unreadable(pasted.String(), "it is a container's log, and the input does not show its pod")
		}
		return
	}
	log := pasted.Log
	log.Namespace, log.Pod = pod.Namespace, pod.Name
	log.Origin = pasted.String()
	j.builder.AddLog(log)
	// The run that was current when the log was read may have ended before the pod was shown.
	log.Previous = true
	j.builder.AddLog(log)
}
