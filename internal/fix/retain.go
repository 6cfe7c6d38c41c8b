package fix

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/kubectl"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// RetainVolume is the fix that keeps a PersistentVolume's data when its PVC goes.
func RetainVolume(k kubectl.Writer, name string) finding.Fix {
	f := finding.Fix{
		Summary: fmt.Sprintf("Keep the data: set the reclaim policy of PersistentVolume %s to Retain before anything else", name),
		Risk:    finding.Safe,
	}
	patch := kubectl.JSON(kubectl.Nest(corev1.PersistentVolumeReclaimRetain, "spec", "persistentVolumeReclaimPolicy"))
	if command := k.On("patch", finding.Ref{Kind: "PersistentVolume", Name: name}, "--type=merge", "-p", patch); command != "" {
		f.Commands = []string{command}
	}
	return f
}

// RetainFirst protects the data of a deleted PVC that only the pods of these workloads keep in existence.
// It puts Retain before all fixes, because even one that only reads a log leads to a new pod in the end.
// Each fix that may replace the pods says what it would cost without Retain.
func RetainFirst(s *snapshot.Snapshot, k kubectl.Writer, workloads []finding.Ref, fixes []finding.Fix) []finding.Fix {
	var pods []*corev1.Pod
	for _, workload := range workloads {
		pods = append(pods, s.PodsUnder(workload)...)
	}
	var first []finding.Fix
	var names []string
	rest := slices.Clone(fixes)
	for _, pvc := range PVCsAtRisk(s, pods...) {
		retain := RetainVolume(k, pvc.Spec.VolumeName)
		rest = slices.DeleteFunc(rest, func(f finding.Fix) bool { return len(f.Commands) > 0 && slices.Equal(f.Commands, retain.Commands) })
		retain.Note = fmt.Sprintf("PVC %q is being deleted, and goes as soon as its pods are replaced.", pvc.Name)
		first = append(first, retain)
		names = append(names, strconv.Quote(pvc.Name))
	}
	if len(first) == 0 {
		return fixes
	}
	warning := fmt.Sprintf("PVC %s is being deleted. If this replaces the pods that use it, the data is deleted too, unless Retain is set first.",
		phrase.List(names, 3))
	for i := range rest {
		f := &rest[i]
		if mayReplacePods(*f) {
			f.Note = strings.TrimSpace(warning + " " + f.Note)
		}
		// A program that goes by the risk alone must not run these commands without the first.
		if mayReplacePods(*f) && len(f.Commands) > 0 {
			f.Risk = finding.Destructive
		}
	}
	return append(first, rest...)
}

func mayReplacePods(f finding.Fix) bool { return f.Risk != finding.Safe }

// RetainNeeds lists what PVCsAtRisk reads for these pods. It grows as the snapshot does.
func RetainNeeds(s *snapshot.Snapshot, pods ...*corev1.Pod) (needs []snapshot.Need) {
	for _, held := range heldPVCs(pods) {
		needs = append(needs, snapshot.One(snapshot.PVCs, held.Namespace, held.Name).IfAvailable())
		if pvc := s.PVCs.Get(held.Namespace, held.Name); pvc != nil && isLosingData(s, pvc) {
			needs = append(needs, snapshot.One(snapshot.PVs, "", pvc.Spec.VolumeName).IfAvailable())
		}
	}
	return needs
}

// heldPVCs returns the PVCs whose deletion the pods would hold up, each once.
func heldPVCs(pods []*corev1.Pod) (held []finding.Ref) {
	listed := map[finding.Ref]bool{}
	for _, pod := range pods {
		for _, use := range kube.PVCsOf(pod) {
			ref := kube.PVCRef(pod.Namespace, use.PVC)
			// Only a pod with a node holds a PVC, and an ephemeral volume is meant to go with its pod.
			if kube.PodScheduled(pod) && !use.Ephemeral && !listed[ref] {
				listed[ref] = true
				held = append(held, ref)
			}
		}
	}
	return held
}

// PVCsAtRisk returns the deleted PVCs that the pods hold, unless their PersistentVolume is known to be retained.
func PVCsAtRisk(s *snapshot.Snapshot, pods ...*corev1.Pod) (pvcs []*corev1.PersistentVolumeClaim) {
	for _, held := range heldPVCs(pods) {
		if pvc := s.PVCs.Get(held.Namespace, held.Name); pvc != nil && isLosingData(s, pvc) {
			pvcs = append(pvcs, pvc)
		}
	}
	return pvcs
}

func isLosingData(s *snapshot.Snapshot, pvc *corev1.PersistentVolumeClaim) bool {
	if pvc.DeletionTimestamp == nil || pvc.Spec.VolumeName == "" {
		return false
	}
	pv := s.PVs.Get("", pvc.Spec.VolumeName)
	return pv == nil || pv.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimRetain
}
