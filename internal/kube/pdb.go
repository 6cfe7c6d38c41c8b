package kube

import (
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// PDBSelects reports whether the PodDisruptionBudget covers the pod.
func PDBSelects(pdb *policyv1.PodDisruptionBudget, pod metav1.Object) bool {
	return pdb.Namespace == pod.GetNamespace() && PDBSelectorMatches(pdb, pod.GetLabels())
}

// PDBSelectorMatches reports whether the PodDisruptionBudget's selector matches the labels. A missing selector matches nothing.
func PDBSelectorMatches(pdb *policyv1.PodDisruptionBudget, podLabels labels.Set) bool {
	if pdb.Spec.Selector == nil {
		return false
	}
	// Converting a selector validates it, which is slow, and most pods already differ in a plain label.
	if !labels.ValidatedSetSelector(pdb.Spec.Selector.MatchLabels).Matches(podLabels) {
		return false
	}
	selector, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector)
	return err == nil && selector.Matches(podLabels)
}

// BlockingPDBs returns the PodDisruptionBudgets, among those given, for which the eviction API refuses the pod.
//
// So that a simulation can ask about a later moment, ready says whether the pod is ready then, and healthyChange
// how many healthy pods a PodDisruptionBudget has gained or lost since its status was written.
func BlockingPDBs(
	pdbs []*policyv1.PodDisruptionBudget, pod *corev1.Pod, ready bool, healthyChange func(*policyv1.PodDisruptionBudget) int32,
) []*policyv1.PodDisruptionBudget {
	if pod.Status.Phase == corev1.PodPending {
		return nil
	}
	var covering []*policyv1.PodDisruptionBudget
	for _, pdb := range pdbs {
		if PDBSelects(pdb, pod) {
			covering = append(covering, pdb)
		}
	}
	// The API refuses a pod that has several, whatever each of them allows.
	if len(covering) == 1 && pdbAllowsEviction(covering[0], ready, healthyChange(covering[0])) {
		return nil
	}
	return covering
}

func pdbAllowsEviction(pdb *policyv1.PodDisruptionBudget, ready bool, healthyChange int32) bool {
	spare := pdb.Status.CurrentHealthy - pdb.Status.DesiredHealthy
	if !PDBStalled(pdb) {
		spare += healthyChange
		if spare > 0 && pdb.Status.ExpectedPods > 0 {
			return true
		}
	}
	if ready {
		return false
	}
	// An unready pod does not use up a disruption.
	if ptr.Deref(pdb.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow {
		return true
	}
	return spare >= 0 && pdb.Status.DesiredHealthy > 0
}

// PDBAllowsDisruption reports whether the PodDisruptionBudget's status has a disruption left.
func PDBAllowsDisruption(pdb *policyv1.PodDisruptionBudget) bool {
	return pdb.Status.DisruptionsAllowed > 0
}

// PDBNeedsEveryPod reports whether the PodDisruptionBudget allows no disruption even when all its pods are healthy.
func PDBNeedsEveryPod(pdb *policyv1.PodDisruptionBudget) bool {
	return pdb.Status.DesiredHealthy >= pdb.Status.ExpectedPods
}

// PDBSyncFailure returns the error of a PodDisruptionBudget whose status the disruption controller cannot work out.
func PDBSyncFailure(pdb *policyv1.PodDisruptionBudget) (message string, failed bool) {
	condition := meta.FindStatusCondition(pdb.Status.Conditions, policyv1.DisruptionAllowedCondition)
	if condition == nil || condition.Reason != policyv1.SyncFailedReason || PDBAllowsDisruption(pdb) {
		return "", false
	}
	return condition.Message, true
}

// PDBStalled reports whether the PodDisruptionBudget's status is not being kept up to date. The eviction API goes by
// observedGeneration and disruptionsAllowed, so it refuses every ready pod, whatever the counts of healthy pods say.
func PDBStalled(pdb *policyv1.PodDisruptionBudget) bool {
	status := pdb.Status
	if _, failed := PDBSyncFailure(pdb); failed || status.ObservedGeneration < pdb.Generation {
		return true
	}
	hasSparePods := status.CurrentHealthy > status.DesiredHealthy && status.ExpectedPods > 0
	// An eviction lowers disruptionsAllowed before the controller counts again, and lists its pod meanwhile.
	justUsed := len(status.DisruptedPods) > 0
	return hasSparePods && !PDBAllowsDisruption(pdb) && !justUsed
}
