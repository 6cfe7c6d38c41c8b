package autoscaling

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling/pending"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube/addon"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// poolFromName returns the NodePool that a NodeClaim is named after.
func poolFromName(claim string) string { return claim[:max(0, strings.LastIndexByte(claim, '-'))] }

// mayBeForPod is true of a NodeClaim from the pool that Karpenter nominated, or from one of these pools if it has not refused the pod.
func (u *scaleUp) mayBeForPod(claim *addon.NodeClaim, pools []*addon.NodePool) bool {
	if u.answer.Name != "" && poolFromName(u.answer.Name) == poolFromName(claim.Name) {
		return true
	}
	// Someone who shows a part of a NodeClaim beside a pod, and nothing else, means that it is for that pod.
	shownAlone := len(u.NodePools.All()) == 0 && !u.answered() && !u.Observed(claim, snapshot.Spec)
	if shownAlone && AnyNodeHelps(u.v.Cause) {
		return true
	}
	name := cmp.Or(claim.Labels[addon.NodePoolLabel], poolFromName(claim.Name))
	return !u.refused() && slices.ContainsFunc(pools, func(pool *addon.NodePool) bool { return pool.Name == name })
}

func (u *scaleUp) isRecent(claim *addon.NodeClaim) bool {
	return claim.CreationTimestamp.IsZero() || u.Within(u.Thresholds.NodeComing, claim.CreationTimestamp.Time)
}

// nodeClaimForPod returns the unfinished NodeClaim that matters most to the pod, or nil.
func (u *scaleUp) nodeClaimForPod(pools []*addon.NodePool) *addon.NodeClaim {
	var first, promising *addon.NodeClaim
	for _, claim := range u.NodeClaims.All() {
		unfinished := !claim.Settled() && claim.DeletionTimestamp == nil && u.Shows(claim, snapshot.Status)
		if !unfinished || !u.mayBeForPod(claim, pools) {
			continue
		}
		if claim.Name == u.answer.Name {
			return claim
		}
		first = cmp.Or(first, claim)
		if u.isRecent(claim) && claim.LaunchError() == "" {
			promising = cmp.Or(promising, claim)
		}
	}
	return cmp.Or(promising, first)
}

// explainNodeClaim is false if no NodeClaim concerns the pod.
func (u *scaleUp) explainNodeClaim(pools []*addon.NodePool) bool {
	claim := u.nodeClaimForPod(pools)
	if claim == nil {
		return false
	}
	if claim.LaunchError() == "" && u.isRecent(claim) {
		u.v.Cite(claim, "created%s, and not initialized yet", u.Ago(claim.CreationTimestamp.Time))
		u.expectNode("Karpenter is adding a node, as NodeClaim %s", claim.Name)
		return true
	}
	u.failed = true
	u.explainStuckNodeClaim(claim)
	return true
}

func (u *scaleUp) explainStuckNodeClaim(claim *addon.NodeClaim) {
	v := u.v
	describe := pending.Describe(u.Pass, snapshot.NodeClaims, "", claim.Name)
	age := u.Ago(claim.CreationTimestamp.Time)
	registered := claim.Conditions().Get("Registered")
	switch {
	case claim.LaunchError() != "":
		why := phrase.Quote(claim.LaunchError())
		v.Cite(claim, "not launched: %s", why)
		v.AddDetail("Karpenter cannot launch NodeClaim %s: %s", claim.Name, why)
		v.AddFix(finding.Safe, "fix the error that the cloud provider returns for NodeClaim %s", claim.Name).WithCommands(describe)
	case registered.Reason == "RegistrationHookPending" || registered.Reason == "MultipleNodesFound":
		why := phrase.Quote(registered.Message)
		v.Cite(claim, "not registered: %s", why)
		v.AddDetail("the machine of NodeClaim %s has joined, but Karpenter does not register it (%s): %s", claim.Name, registered.Reason, why)
		v.AddFix(finding.Safe, "look in Karpenter's log for why it does not register NodeClaim %s", claim.Name).WithCommands(describe)
	case claim.Status.NodeName == "" && registered.Status != metav1.ConditionTrue:
		v.Cite(claim, "created%s, and has no node", age)
		v.AddDetail("Karpenter created NodeClaim %s%s, but its machine has not joined the cluster", claim.Name, age)
		v.AddFix(finding.Safe, "read the boot log of the machine of NodeClaim %s. "+
			"Its kubelet must be able to reach the API server and to authenticate", claim.Name).WithCommands(describe)
	default:
		why := cmp.Or(phrase.Quote(claim.Conditions().Get("Initialized").Message), "it is not ready")
		v.Cite(claim, "created%s, and not initialized: %s", age, why)
		v.AddDetail("the node of NodeClaim %s, created%s, has joined but is still not initialized: %s", claim.Name, age, why)
		v.AddFix(finding.Safe, "find out which agent has not finished setting up the node of NodeClaim %s", claim.Name).WithCommands(describe)
	}
}
