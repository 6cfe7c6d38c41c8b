package predict

import (
	"slices"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/validate"
)

const needsLiveCluster = "this needs a live cluster"

// Gaps collects what could not be checked.
type Gaps struct {
	unchecked    []finding.Unchecked
	seen         map[finding.Unchecked]bool
	inconclusive bool
}

// Skip records something that was not checked.
func (g *Gaps) Skip(what, why string) {
	entry := finding.Unchecked{What: what, Why: why}
	if g.seen[entry] {
		return
	}
	if g.seen == nil {
		g.seen = map[finding.Unchecked]bool{}
	}
	g.seen[entry] = true
	g.unchecked = append(g.unchecked, entry)
}

// SkipEssential is Skip for something without which the report cannot say that all is well.
func (g *Gaps) SkipEssential(what, why string) {
	g.Skip(what, why)
	g.inconclusive = true
}

// skipWhatNeedsDryRuns records what only an API server could have said about a dump.
func (c *prediction) skipWhatNeedsDryRuns() {
	if c.offline {
		return
	}
	// The snapshot does not keep the values that may be immutable in these kinds.
	opaque := []snapshot.Kind{snapshot.Pods, snapshot.ConfigMaps, snapshot.Secrets, snapshot.StorageClasses}
	for _, ref := range c.refs {
		m, kind := c.byRef[ref], kindOf(ref)
		if !slices.Contains(opaque, kind) || m.Invalid || m.Hook() != "" {
			continue
		}
		if !c.before.Presence(kind, ref.Namespace, ref.Name).Absent() && !c.isNewNamespace(ref.Namespace) {
			c.Skip("whether existing "+string(kind)+" may be changed", needsLiveCluster)
		}
	}
	if len(c.workloads) > 0 {
		c.Skip("admission webhooks and policies", needsLiveCluster)
	}
}

func (c *prediction) isNewNamespace(name string) bool {
	return c.before.Namespaces.Presence("", name).Absent()
}

// skipUnvalidatedKinds records what was not checked about the kinds that whystuck has no code for.
func (c *prediction) skipUnvalidatedKinds() {
	for _, m := range c.manifests {
		isCustom := m.Typed == nil
		switch {
		case m.Invalid:
		case isCustom && !c.canDryRun:
			c.Skip(m.Kind+" objects", "custom resources are not validated, and the pods that they may create are not simulated")
		case isCustom && m.Kind != "CustomResourceDefinition":
			c.Skip(m.Kind+" objects", "the pods that custom resources may create are not simulated")
		case !isCustom && !c.canDryRun && !validate.Knows(m.Typed):
			c.Skip("the values in "+m.Kind+" objects", needsLiveCluster)
		}
	}
}

// skipUnread records the evidence that could not be fetched, or that a saved snapshot lacks.
func (c *prediction) skipUnread(needs []snapshot.Need) {
	if c.offline {
		c.Skip("the cluster's nodes, quotas, policies and existing objects", finding.NotInInput)
		return
	}
	for _, need := range needs {
		failure, _ := c.before.Attempt(need)
		switch {
		case failure != "" && !c.before.Meets(need):
			c.Skip(need.String(), failure)
		case need == snapshot.List(snapshot.Nodes, "") && c.scenario.Cluster == nil:
			// There are pods to schedule, and nothing shows whether they fit.
			c.SkipEssential(need.String(), finding.NotInInput)
		}
	}
	if c.before.Saved == nil {
		return
	}
	for _, need := range needs {
		c.skipIfPending(need)
	}
	if c.assumedUnchanged {
		c.Skip("changes to the values of variables and arguments", "a snapshot does not store them, so they are assumed to be unchanged")
	}
}

// skipMissingFromDump records the evidence that could have changed the answer, and that a dump does not have.
func (c *prediction) skipMissingFromDump(needs []snapshot.Need) {
	if c.offline || c.canDryRun || c.before.Saved != nil {
		return
	}
	required := slices.DeleteFunc(slices.Clone(needs), func(need snapshot.Need) bool { return need.Optional })
	setsPriority := false
	for _, ref := range c.workloads {
		pod := c.PodOf(ref)
		setsPriority = setsPriority || pod.Spec.Priority != nil
		// These are optional for the rules, because a real pod has events about them.
		for _, config := range kube.ConfigReferences(pod) {
			if !c.Has(config.Ref()) && config.Published() == nil {
				required = append(required, snapshot.NeedConfig(config))
			}
		}
	}
	for _, need := range required {
		switch {
		case slices.Contains(snapshot.WorkloadKinds, need.Kind):
			// A dump has no trace of an empty list. These lists are often empty, and then rarely matter.
		case need == snapshot.List(snapshot.PriorityClasses, "") && !setsPriority:
		case need.Namespace != "" && c.isNewNamespace(need.Namespace):
		case need.Namespace != "" && need.Name == "" && c.before.HasAny(need.Kind):
			// The kind is in the dump, with too few objects to show that they are a whole list.
		default:
			c.skipIfPending(need)
		}
	}
}

func (c *prediction) skipIfPending(need snapshot.Need) {
	if !c.before.Pending(need) {
		return
	}
	what := need.String()
	if need.Keys && c.before.Presence(need.Kind, need.Namespace, need.Name) == snapshot.Present {
		what = "the keys of " + what
	}
	c.Skip(what, finding.NotInInput)
}
