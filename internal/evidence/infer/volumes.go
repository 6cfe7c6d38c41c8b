package infer

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/evidence/graph"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/kube/podstate"
)

// pvcPhasesFromEvents: a PVC that does not show its phase is Pending, unless it has been provisioned or a bound pod uses it.
func (in *inference) pvcPhasesFromEvents() {
	for e, pvc := range partials[*corev1.PersistentVolumeClaim](in) {
		onlyEventsTell := !e.Shows(snapshot.Status) && len(e.events) > 0
		if pvc.Status.Phase != "" && !onlyEventsTell {
			continue
		}
		pvc.Status.Phase = corev1.ClaimPending
		e.markInferred(snapshot.Phase)
		_, provisioned := e.events.Latest("ProvisioningSucceeded")
		e.gone = provisioned || (e.onlyInEvents && in.isUsedByBoundPod(pvc))
	}
}

func (in *inference) isUsedByBoundPod(pvc *corev1.PersistentVolumeClaim) bool {
	return slices.ContainsFunc(observed(in, graph.Mounts.To(in.evidence, snapshot.RefOf(pvc))), kube.PodScheduled)
}

// podVolumesFromPVCs: a pod that does not show its volumes uses the PVCs that name it, or else the one that it must be waiting for.
func (in *inference) podVolumesFromPVCs() {
	pendingUnused := map[string][]string{}
	for _, e := range in.pvcsBesidePods() {
		pvc := e.object.(*corev1.PersistentVolumeClaim)
		users := in.usersOf(e)
		for _, user := range users {
			addPVC(user, pvc.Name)
		}
		isPending := pvc.Status.Phase == corev1.ClaimPending && (e.Shows(snapshot.Status) || len(e.events) > 0)
		if len(users) == 0 && isPending && !e.gone {
			pendingUnused[pvc.Namespace] = append(pendingUnused[pvc.Namespace], pvc.Name)
		}
	}
	for e, pod := range in.pods() {
		candidates := pendingUnused[pod.Namespace]
		if len(candidates) > 0 && len(kube.PVCsOf(pod)) == 0 && mayWaitForPVC(e, pod) {
			addPVC(e, likeliestPVC(pod, candidates))
		}
	}
}

// pvcsBesidePods returns the partial PVCs, and the observed ones in the namespaces of partial pods.
func (in *inference) pvcsBesidePods() []*entry {
	pvcs := slices.Clone(in.byKind["PersistentVolumeClaim"])
	for _, namespace := range in.podNamespaces() {
		for _, pvc := range observed(in, in.evidence.PVCs.In(namespace)) {
			pvcs = append(pvcs, &entry{object: pvc})
		}
	}
	return pvcs
}

// usersOf returns the pods that a PVC lists, and the pod that a StatefulSet has named it after.
func (in *inference) usersOf(pvc *entry) (users []*entry) {
	var names []string
	if pvc.Users != nil {
		names = kube.Names(pvc.Users.Pods)
	}
	if name := pvc.object.GetName(); kube.HasOrdinal(name) {
		for i, c := range name {
			if c == '-' {
				names = append(names, name[i+1:])
			}
		}
	}
	for _, name := range names {
		if user := in.find("Pod", pvc.object.GetNamespace(), name); user != nil && !user.gone {
			users = append(users, user)
		}
	}
	return users
}

func addPVC(user *entry, name string) {
	const maxVolumes = 20
	pod := user.object.(*corev1.Pod)
	if user.Shows(snapshot.PodVolumes) || len(pod.Spec.Volumes) >= maxVolumes {
		return
	}
	if slices.ContainsFunc(kube.PVCsOf(pod), func(use kube.PVCUse) bool { return use.PVC == name }) {
		return
	}
	source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
}

var pvcCauses = []cause.Code{cause.ClaimUnbound, cause.NoMatchingVolume, cause.ProvisioningFailed}

// mayWaitForPVC is true of an unbound pod if the scheduler blames a PVC, or nothing says what it blames.
func mayWaitForPVC(e *entry, pod *corev1.Pod) bool {
	if podstate.Of(pod) != podstate.Unbound {
		return false
	}
	text := kube.PodCondition(pod, corev1.PodScheduled).Message
	if failure, found := e.events.Latest("FailedScheduling"); found {
		text = failure.Message
	}
	blamesPVC := func(r message.Reason) bool { return slices.Contains(pvcCauses, r.Cause) }
	return text == "" || slices.ContainsFunc(message.Scheduling(text).Reasons, blamesPVC)
}

// likeliestPVC returns the PVC that shares a name with the pod, or else the first.
func likeliestPVC(pod *corev1.Pod, names []string) string {
	const maxCandidates = 50
	for _, name := range names[:min(len(names), maxCandidates)] {
		stem := kube.NameStem(name)
		if len(stem) > 2 && (strings.Contains(pod.Name, stem) || strings.Contains(name, kube.NameStem(pod.Name))) {
			return name
		}
	}
	return names[0]
}
