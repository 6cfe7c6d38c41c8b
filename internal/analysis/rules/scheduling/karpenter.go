package scheduling

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/addon"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// karpenter says what becomes of the nodes that it launches for the pod, or else why it launches none.
func (o *outlook) karpenter() {
	type exclusionsOf struct{ controller, pod string }
	key := exclusionsOf{pod: o.pod.Namespace + "/" + o.pod.Name}
	if owner := metav1.GetControllerOfNoCopy(o.pod); owner != nil && owner.Kind == "ReplicaSet" && owner.UID != "" {
		key = exclusionsOf{controller: string(owner.UID)}
	}
	pools := o.NodePools.All()
	exclusions := rule.Memo(o.Pass, key, func() (all []exclusion) {
		for _, pool := range pools {
			all = append(all, excludes(o.Pass, pool, o.pod))
		}
		return all
	})
	var meant, open []*addon.NodePool
	for i, pool := range pools {
		if exclusions[i].why == "" {
			open = append(open, pool)
		}
		// The node that is on its way may be what has used up the limit.
		if exclusions[i].why == "" || exclusions[i].meant {
			meant = append(meant, pool)
		}
	}
	switch {
	case o.said.Sign == message.NodeChosen && o.chosenNodeIsSetUp():
		o.disagreement()
	case o.launches(meant), o.outOfCapacity(meant), len(pools) == 0:
	case len(open) == 0 && !o.said.Nominates():
		o.noPool(pools, exclusions)
	case o.unregistering(open):
	case o.said.Means == "" && !o.SawEventsOf(o.pod):
		o.v.AddDetail("nothing seen in NodePool %s rules the pod out, and its events, which would have Karpenter's word, were not seen", phrase.List(kube.Names(open), 3))
	case o.said.Means == "":
		o.v.AddDetail("nothing seen in NodePool %s rules the pod out, and Karpenter has said nothing of it", phrase.List(kube.Names(open), 3))
	}
}

func (o *outlook) noPool(pools []*addon.NodePool, exclusions []exclusion) {
	var near, far []string
	for i, pool := range pools {
		x := exclusions[i]
		if !x.meant {
			far = append(far, pool.Name+" "+x.why)
			continue
		}
		near = append(near, pool.Name+" "+x.why)
		if len(near) <= 2 {
			o.v.Cite(pool, "%s", x.why)
			o.v.AddFix(finding.Safe, "%s NodePool %s", x.remedy, pool.Name).WithCommands(o.Kubectl.On("describe", typed(snapshot.NodePools, "", pool.Name)))
		}
	}
	whys, among := slices.Concat(near, far), ""
	if len(whys) > 4 {
		whys = append(whys[:3], fmt.Sprintf("%d more exclude it too", len(whys)-3))
	}
	if !o.NodePools.Known("") {
		among = " in the evidence"
	}
	o.v.AddDetail("no NodePool%s can make a node for it: %s", among, strings.Join(whys, "; "))
	if len(near) == 0 {
		o.v.Cite(pools[0], "%s", exclusions[0].why)
		if o.said.Means != "" || anyNodeMends(o.v.Cause) || len(o.blocked) == 0 || o.blocked[0].Labels[addon.NodePoolLabel] != "" {
			o.v.AddFix(finding.Safe, "add a NodePool that suits the pod, or make the pod and one of these agree")
		}
	}
}

// chosenNodeIsSetUp is true if the node for which Karpenter has nominated the pod is known to need no more setting up.
func (o *outlook) chosenNodeIsSetUp() bool {
	if claim := o.NodeClaims.Get("", o.said.Name); claim != nil && o.Shows(claim, snapshot.Status) {
		return claim.Settled()
	}
	// The event names no NodeClaim for a node that Karpenter did not make.
	node := o.Nodes.Get("", o.said.Node)
	return node != nil && (node.Labels[addon.InitializedLabel] == "true" || o.said.Name == "" && !o.Arriving(node))
}

// disagreement is for a pod that Karpenter expects on a node which the scheduler refuses.
func (o *outlook) disagreement() {
	o.failed = true
	o.v.AllowTime(o.Thresholds.Unscheduled, "%s", o.said.Means)
	o.v.AddDetail("no new node is coming: %s, which is already in service, and the scheduler disagrees", o.said.Means)
	o.v.ToConfirm(o.Kubectl.On("describe", kube.NodeRef(o.said.Node)))
}

// poolOf goes by a claim's name where its labels were not shown.
func poolOf(name string, labels map[string]string) string {
	return phrase.Or(labels[addon.NodePoolLabel], name[:max(0, strings.LastIndexByte(name, '-'))])
}

// concerns is true of a claim that Karpenter named for the pod, or that one of the pools made while it had not refused the pod.
func (o *outlook) concerns(name string, labels map[string]string, pools []*addon.NodePool) bool {
	if o.said.Name != "" && poolOf(o.said.Name, nil) == poolOf(name, nil) {
		return true
	}
	return !o.refused() && slices.ContainsFunc(pools, func(pool *addon.NodePool) bool { return pool.Name == poolOf(name, labels) })
}

// launches tells of the NodeClaim that matters most to the pod. It is false if none does.
func (o *outlook) launches(pools []*addon.NodePool) bool {
	claims := slices.DeleteFunc(slices.Clone(o.NodeClaims.All()), func(c *addon.NodeClaim) bool {
		unpooled := len(o.NodePools.All()) == 0 && o.said.Means == "" && o.Pasted(c) && anyNodeMends(o.v.Cause)
		return c.Settled() || c.DeletionTimestamp != nil || !o.Shows(c, snapshot.Status) || (!unpooled && !o.concerns(c.Name, c.Labels, pools))
	})
	if len(claims) == 0 {
		return false
	}
	young := func(c *addon.NodeClaim) bool {
		return c.CreationTimestamp.IsZero() || o.Within(o.Thresholds.NodeComing, c.CreationTimestamp.Time)
	}
	i := slices.IndexFunc(claims, func(c *addon.NodeClaim) bool { return c.Name == o.said.Name })
	if i < 0 {
		i = slices.IndexFunc(claims, func(c *addon.NodeClaim) bool { return young(c) && launchError(c) == "" })
	}
	v, claim := o.v, claims[max(i, 0)]
	describe := o.Kubectl.On("describe", typed(snapshot.NodeClaims, "", claim.Name))
	age, conditions := o.Ago(claim.CreationTimestamp.Time), claim.Conditions()
	registered := conditions.Get("Registered")
	switch failure := launchError(claim); {
	case failure != "":
		o.failed = true
		v.Cite(claim, "not launched: %s", failure)
		v.AddDetail("Karpenter cannot launch NodeClaim %s: %s", claim.Name, failure)
		v.AddFix(finding.Safe, "mend what the cloud refuses for NodeClaim %s", claim.Name).WithCommands(describe)
	case young(claim):
		v.Cite(claim, "created%s, and not initialized yet", age)
		o.expect(fmt.Sprintf("Karpenter is adding a node, as NodeClaim %s", claim.Name))
	case slices.Contains([]string{"RegistrationHookPending", "MultipleNodesFound"}, registered.Reason):
		o.failed = true
		v.Cite(claim, "not registered: %s", phrase.Quote(registered.Message))
		v.AddDetail("the machine of NodeClaim %s has joined, and Karpenter does not register it (%s): %s", claim.Name, registered.Reason, phrase.Quote(registered.Message))
		v.AddFix(finding.Safe, "find in Karpenter's log what keeps it from registering NodeClaim %s", claim.Name).WithCommands(describe)
	case claim.Status.NodeName == "" && registered.Status != metav1.ConditionTrue:
		o.failed = true
		v.Cite(claim, "created%s, and has no node", age)
		v.AddDetail("Karpenter made NodeClaim %s%s, and its machine has not joined the cluster", claim.Name, age)
		v.AddFix(finding.Safe, "read the boot log of the machine of NodeClaim %s; its kubelet needs a way to the API server and an identity that the cluster accepts", claim.Name).WithCommands(describe)
	default:
		o.failed = true
		why := phrase.Or(phrase.Quote(conditions.Get("Initialized").Message), "it is not ready")
		v.Cite(claim, "created%s, and not initialized: %s", age, why)
		v.AddDetail("the node of NodeClaim %s, made%s, has joined and is still not initialized: %s", claim.Name, age, why)
		v.AddFix(finding.Safe, "find what has to finish setting up the node of NodeClaim %s", claim.Name).WithCommands(describe)
	}
	return true
}

// launchError is the cloud's answer to a launch that failed. Karpenter leaves the condition Unknown, since it tries again.
func launchError(claim *addon.NodeClaim) string {
	if c := claim.Conditions().Get("Launched"); c.Status != metav1.ConditionTrue && c.Reason != "AwaitingReconciliation" {
		return phrase.Quote(c.Message)
	}
	return ""
}

type capacityErrors struct{}

// outOfCapacity covers a claim that the cloud had no machine for. Karpenter deletes that at once, so only an event is left.
func (o *outlook) outOfCapacity(pools []*addon.NodePool) bool {
	events := rule.Memo(o.Pass, capacityErrors{}, func() snapshot.EventList { return o.EventsIn("", "InsufficientCapacityError") })
	e, found := events.LatestWhere(func(e snapshot.Event) bool {
		name := e.Object.InvolvedObject.Name
		return name == o.said.Name && name != "" || o.Current(e) && o.said.Name == "" && slices.Contains(kube.Names(pools), poolOf(name, nil))
	})
	if found {
		// It tries other instance types next, so a pod that was promised a node keeps its grace.
		o.v.CiteEvent(e)
		o.v.AddDetail("the cloud had no machine for NodeClaim %s%s", e.Object.InvolvedObject.Name, o.Ago(e.Last))
		o.v.AddFix(finding.Safe, "let NodePool %s use more instance types, zones or capacity types", poolOf(e.Object.InvolvedObject.Name, nil))
	}
	return found
}

// unregistering covers a pool whose claims Karpenter has given up on and deleted.
func (o *outlook) unregistering(pools []*addon.NodePool) bool {
	for _, pool := range pools {
		if c := pool.Status.Conditions.Get("NodeRegistrationHealthy"); c.Status == metav1.ConditionFalse {
			o.v.Cite(pool, "NodeRegistrationHealthy is False: %s", phrase.Quote(c.Message))
			o.v.AddDetail("the last nodes of NodePool %s failed to launch or to join", pool.Name)
			o.v.AddFix(finding.Safe, "check the network, the role and the image in the node class of NodePool %s", pool.Name).WithCommands(o.Kubectl.On("describe", typed(snapshot.NodePools, "", pool.Name)))
			return true
		}
	}
	return false
}
