package kube

import (
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
)

// PDBSyncFailure returns the error of a PodDisruptionBudget whose status the disruption controller cannot work out.
func PDBSyncFailure(budget *policyv1.PodDisruptionBudget) (message string, failed bool) {
	condition := meta.FindStatusCondition(budget.Status.Conditions, policyv1.DisruptionAllowedCondition)
	if condition == nil || condition.Reason != policyv1.SyncFailedReason || budget.Status.DisruptionsAllowed > 0 {
		return "", false
	}
	return condition.Message, true
}

// PDBStalled is true of a PodDisruptionBudget whose status is not being kept up to date. The eviction API goes by
// observedGeneration and disruptionsAllowed, so it refuses every ready pod, whatever the counts of healthy pods say.
func PDBStalled(budget *policyv1.PodDisruptionBudget) bool {
	status := budget.Status
	_, failed := PDBSyncFailure(budget)
	// An eviction lowers disruptionsAllowed before the controller counts again, and lists its pod meanwhile.
	unexplained := status.DisruptionsAllowed <= 0 && status.CurrentHealthy > status.DesiredHealthy && status.ExpectedPods > 0 && len(status.DisruptedPods) == 0
	return failed || unexplained || status.ObservedGeneration < budget.Generation
}
