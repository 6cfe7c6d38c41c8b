package autoscaling

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling/pending"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/addon"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

func karpenterMayAdd(p *rule.Pass, pod *corev1.Pod) bool {
	pools := p.NodePools.All()
	if len(pools) == 0 && !p.NodePools.Known("") {
		// The NodePools were not read, but the nodes show whether Karpenter created them.
		return slices.ContainsFunc(p.Nodes.All(), func(n *corev1.Node) bool { return n.Labels[addon.NodePoolLabel] != "" })
	}
	return slices.ContainsFunc(pools, func(pool *addon.NodePool) bool { return checkPool(p, pool, pod).usable() })
}

// explainKarpenter says what became of the nodes that Karpenter launched for the pod, or else why it launches none.
func (u *scaleUp) explainKarpenter() {
	if u.answer.Sign == message.NodeChosen && u.nominatedNodeIsInitialized() {
		u.explainDisagreement()
		return
	}
	checks := u.checkPools()
	var usable, matching []*addon.NodePool
	for _, c := range checks {
		if c.usable() {
			usable = append(usable, c.pool)
		}
		// A pool at its limit counts here, since the node that is on its way may be what used up the limit.
		if c.matches {
			matching = append(matching, c.pool)
		}
	}
	if u.explainNodeClaim(matching) || u.explainCapacityError(matching) || len(checks) == 0 {
		return
	}
	if len(usable) == 0 && !u.answer.Nominates() {
		u.explainNoUsablePool(checks)
		return
	}
	if u.explainFailedRegistration(usable) || u.answered() {
		return
	}
	names := phrase.List(kube.Names(usable), 3)
	if u.SawEventsOf(u.Pod) {
		u.v.AddDetail("NodePool %s seems to allow the pod, but Karpenter has reported nothing about it", names)
	} else {
		u.v.AddDetail("NodePool %s seems to allow the pod. The pod's events would show Karpenter's decision, but are not in the input", names)
	}
}

// checkPools tests the pod against every NodePool, once for all the replicas of a ReplicaSet.
func (u *scaleUp) checkPools() []poolCheck {
	type key struct{ controller, pod string }
	k := key{pod: u.Pod.Namespace + "/" + u.Pod.Name}
	if owner := metav1.GetControllerOfNoCopy(u.Pod); owner != nil && owner.Kind == "ReplicaSet" && owner.UID != "" {
		k = key{controller: string(owner.UID)}
	}
	return rule.Memo(u.Pass, k, func() (checks []poolCheck) {
		for _, pool := range u.NodePools.All() {
			checks = append(checks, checkPool(u.Pass, pool, u.Pod))
		}
		return checks
	})
}

func (u *scaleUp) explainNoUsablePool(checks []poolCheck) {
	var matching, others []string
	for _, c := range checks {
		if !c.matches {
			others = append(others, c.pool.Name+" "+c.problem)
			continue
		}
		matching = append(matching, c.pool.Name+" "+c.problem)
		if len(matching) <= 2 {
			u.v.Cite(c.pool, "%s", c.problem)
			u.v.AddFix(finding.Safe, "%s", c.fix).WithCommands(u.describePool(c.pool))
		}
	}
	problems := slices.Concat(matching, others)
	if len(problems) > 4 {
		problems = append(problems[:3], fmt.Sprintf("%d more exclude it too", len(problems)-3))
	}
	among := ""
	if !u.NodePools.Known("") {
		among = " in the input"
	}
	u.v.AddDetail("no NodePool%s can create a node for the pod: %s", among, strings.Join(problems, "; "))
	if len(matching) > 0 {
		return
	}
	u.v.Cite(checks[0].pool, "%s", checks[0].problem)
	meantForOtherNodes := len(u.Blocked) > 0 && u.Blocked[0].Labels[addon.NodePoolLabel] == ""
	if u.answered() || AnyNodeHelps(u.v.Cause) || !meantForOtherNodes {
		u.v.AddFix(finding.Safe, "add a NodePool that matches the pod, or change the pod or one of these NodePools so that they match")
	}
}

func (u *scaleUp) describePool(pool *addon.NodePool) string {
	return pending.Describe(u.Pass, snapshot.NodePools, "", pool.Name)
}

// nominatedNodeIsInitialized is true if the node for which Karpenter has nominated the pod is known to be fully set up.
func (u *scaleUp) nominatedNodeIsInitialized() bool {
	if claim := u.NodeClaims.Get("", u.answer.Name); claim != nil && u.Shows(claim, snapshot.Status) {
		return claim.Settled()
	}
	node := u.Nodes.Get("", u.answer.Node)
	if node == nil {
		return false
	}
	// The event names no NodeClaim for a node that Karpenter did not create.
	unmanaged := u.answer.Name == ""
	return node.Labels[addon.InitializedLabel] == "true" || (unmanaged && !u.Arriving(node))
}

// explainDisagreement is for a pod that Karpenter expects on a node which the scheduler rejects.
func (u *scaleUp) explainDisagreement() {
	u.failed = true
	u.v.AllowTime(u.Thresholds.Unscheduled, "%s", u.answer.Means)
	u.v.AddDetail("no new node is coming: %s, which is already in service, but the scheduler disagrees", u.answer.Means)
	u.v.ToConfirm(u.Kubectl.On("describe", kube.NodeRef(u.answer.Node)))
}

// explainCapacityError is for a NodeClaim that the cloud had no machine for. Karpenter deletes that at once, so only an event is left.
func (u *scaleUp) explainCapacityError(pools []*addon.NodePool) bool {
	type key struct{}
	events := rule.Memo(u.Pass, key{}, func() snapshot.EventList { return u.EventsIn("", "InsufficientCapacityError") })
	e, found := events.LatestWhere(func(e snapshot.Event) bool {
		claim := e.Object.InvolvedObject.Name
		if u.answer.Name != "" {
			return claim == u.answer.Name
		}
		return u.Current(e) && slices.Contains(kube.Names(pools), poolFromName(claim))
	})
	if !found {
		return false
	}
	// Karpenter tries other instance types next, so a pod that was promised a node keeps its grace period.
	claim := e.Object.InvolvedObject.Name
	u.v.CiteEvent(e)
	u.v.AddDetail("the cloud provider had no capacity for NodeClaim %s%s", claim, u.Ago(e.Last))
	u.v.AddFix(finding.Safe, "let NodePool %s use more instance types, zones or capacity types", poolFromName(claim))
	return true
}

// explainFailedRegistration is for a pool whose NodeClaims Karpenter has given up on and deleted.
func (u *scaleUp) explainFailedRegistration(pools []*addon.NodePool) bool {
	for _, pool := range pools {
		healthy := pool.Status.Conditions.Get("NodeRegistrationHealthy")
		if healthy.Status != metav1.ConditionFalse {
			continue
		}
		u.v.Cite(pool, "NodeRegistrationHealthy is False: %s", phrase.Quote(healthy.Message))
		u.v.AddDetail("the last nodes of NodePool %s failed to launch or to join", pool.Name)
		u.v.AddFix(finding.Safe, "check the network, the role and the image in the node class of NodePool %s", pool.Name).
			WithCommands(u.describePool(pool))
		return true
	}
	return false
}
