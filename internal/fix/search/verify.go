package search

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/graph"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/fix"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/admit"
	"github.com/whystuck/whystuck/internal/simulate/rollout"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// Reads lists the kinds that a search may read.
var Reads = slices.Concat(snapshot.WorkloadKinds, admit.GuardKinds, []snapshot.Kind{
	snapshot.Pods, snapshot.Nodes, snapshot.Namespaces, snapshot.Quotas, snapshot.LimitRanges,
	snapshot.ServiceAccounts, snapshot.PriorityClasses, snapshot.RuntimeClasses,
	snapshot.PVCs, snapshot.PVs, snapshot.StorageClasses, snapshot.VolumeAttachments,
	snapshot.CSIDrivers, snapshot.CSINodes, snapshot.StorageCapacities,
	snapshot.ConfigMaps, snapshot.Secrets, snapshot.HPAs,
})

// Needs lists what a search for the workload reads. It grows as the snapshot does.
func Needs(s *snapshot.Snapshot, workload kube.Object) []snapshot.Need {
	needs := rollout.Needs(s, workload)
	if len(needs) == 0 {
		return nil
	}
	if slices.Contains(scalableKinds, snapshot.RefOf(workload).Kind) {
		needs = append(needs, snapshot.List(snapshot.HPAs, workload.GetNamespace()).IfAvailable())
	}
	if len(s.Nodes.All()) > 0 {
		needs = append(needs, admit.GuardNeeds(s)...)
	}
	return needs
}

// Placeable is true if the evidence shows enough of every node to simulate the scheduler.
func Placeable(s *snapshot.Snapshot) bool {
	return s.Nodes.Known("") && !slices.ContainsFunc(s.Nodes.All(), func(n *corev1.Node) bool {
		return !s.Shows(n, snapshot.Spec|snapshot.Labels|snapshot.Taints|snapshot.Allocatable)
	})
}

// describe turns an attempt that finishes into a fix, which is verified if nothing is in doubt.
func (s *search) describe(a *attempt) finding.Fix {
	f := a.plan.Fix(s.Kubectl)
	// Only an unsafe cost ranks a fix last here. Merge then marks those whose actions remove a safeguard.
	f.Weakens = slices.ContainsFunc(a.option, func(c candidate) bool { return c.cost >= costUnsafe })
	gaps := s.gapsOf(a, len(f.Commands) > 0)
	if len(gaps.lacking)+len(gaps.doubts) > 0 {
		f.Outcome = s.whyNotVerified(gaps)
		return f
	}
	f.Verified = true
	f.Simulated = s.whatWasSimulated(a)
	f.Nodes = a.outcome.Nodes
	f.Outcome = whereThePodsGo(a.outcome)
	if len(gaps.assumptions) > 0 {
		f.Outcome += " This assumes that " + phrase.List(gaps.assumptions, 3) + "."
	}
	return f
}

// whyNotVerified lists in full what the evidence lacks, since that is what the user can supply.
func (s *search) whyNotVerified(g *gaps) string {
	var reasons []string
	if len(g.lacking) > 0 {
		lead := "the input lacks "
		if isLive := s.Before.Attempted(snapshot.Pods); isLive {
			lead = "the cluster did not show "
		}
		reasons = append(reasons, lead+phrase.List(g.lacking, len(g.lacking)))
	}
	if len(g.doubts) > 0 {
		reasons = append(reasons, "the simulation could not take into account "+phrase.List(g.doubts, 3))
	}
	return phrase.Capital(strings.Join(reasons, "; and ")) + ". Apart from that, the simulated rollout finishes."
}

func (s *search) whatWasSimulated(a *attempt) string {
	var workloads []string
	for _, ref := range s.Workloads {
		workloads = append(workloads, ref.String())
	}
	stages := "the scheduler"
	if a.outcome.Creates {
		stages = "admission and the scheduler"
	}
	return fmt.Sprintf("Simulated the rollout of %s through %s on %s, but not whether the app starts.",
		phrase.List(workloads, 3), stages, s.countNodes(a.plan.After))
}

// countNodes tells the cluster's nodes from those that a fix adds: "2 nodes and 1 new one".
func (s *search) countNodes(after *snapshot.Snapshot) string {
	existing := len(s.Before.Nodes.All())
	added := len(after.Nodes.All()) - existing
	switch {
	case added <= 0:
		return phrase.Count(existing, "node")
	case existing == 0:
		return phrase.Count(added, "new node")
	}
	return phrase.Count(existing, "node") + " and " + phrase.Count(added, "new one")
}

func whereThePodsGo(o *rollout.Outcome) string {
	nodes := phrase.List(o.Nodes, 4)
	pods := phrase.Plural(o.Pods, "the pod is", fmt.Sprintf("%d pods are", o.Pods))
	switch {
	case o.Pods == 0 && len(o.Nodes) > 0:
		return "Its pods can run on " + nodes + "."
	case o.Pods == 0:
		return "The rollout finishes with the pods where they are."
	case len(o.Nodes) == 1:
		return fmt.Sprintf("The rollout finishes: %s scheduled on %s.", pods, nodes)
	case o.Pods == 1:
		return fmt.Sprintf("The rollout finishes: %s scheduled on one of %s.", pods, nodes)
	}
	return fmt.Sprintf("The rollout finishes: %s scheduled among %s.", pods, nodes)
}

// gaps are what a simulation that finishes leaves open.
type gaps struct {
	// lacking is the evidence that it needed, and doubts are what else keeps it from proving anything. Each is a noun phrase.
	lacking, doubts []string
	// assumptions are what it has good reason to take for granted. Each is a clause.
	assumptions []string
}

func (g *gaps) lack(what string) {
	if !slices.Contains(g.lacking, what) {
		g.lacking = append(g.lacking, what)
	}
}

func (g *gaps) doubt(what string) {
	if !slices.Contains(g.doubts, what) {
		g.doubts = append(g.doubts, what)
	}
}

func (g *gaps) assume(what string) {
	if !slices.Contains(g.assumptions, what) {
		g.assumptions = append(g.assumptions, what)
	}
}

func (s *search) gapsOf(a *attempt, hasCommands bool) *gaps {
	g := &gaps{assumptions: slices.Clone(a.outcome.Assumptions)}
	for _, doubt := range a.outcome.Doubts {
		if rollout.IsUnseen(doubt) {
			g.lack(doubt)
		} else {
			g.doubt(doubt)
		}
	}
	if s.Cluster == nil {
		g.lack("the nodes")
	}
	if hasCommands && a.option.hasAction(finding.AddNode) {
		g.doubt("whether the new node joins, without which the commands fix nothing")
	}
	if s.Before.Damaged {
		g.doubt("the part of the input that could not be read")
	}
	for _, c := range a.option {
		if c.doubt != "" {
			g.doubt(c.doubt)
		}
	}
	s.addCommandGaps(g, a.plan)
	for _, workload := range s.Workloads {
		addHPAGap(g, a.plan.After, workload)
		if a.outcome.Creates {
			s.addAdmissionGaps(g, a.plan.After, workload)
		}
	}
	return g
}

// addCommandGaps notes what could hold up the commands, or refuse them.
func (s *search) addCommandGaps(g *gaps, plan *fix.Plan) {
	for _, finalizer := range plan.BlockingFinalizers() {
		g.doubt(fmt.Sprintf("finalizer %s, which holds up the deletion of %s", finalizer.Name, finalizer.Object))
	}
	for _, object := range plan.Written() {
		if guards := admit.WriteGuards(s.Before, object); len(guards) > 0 {
			allow := phrase.Plural(len(guards), "allows", "allow")
			g.assume(fmt.Sprintf("%s %s the change to %s", phrase.List(guards, 2), allow, snapshot.RefOf(object)))
		}
	}
}

func addHPAGap(g *gaps, after *snapshot.Snapshot, workload finding.Ref) {
	w, _ := kube.WorkloadOf(after.Find(workload))
	if hpa := graph.HPAOf(after, workload); hpa != nil && hpa.Spec.MaxReplicas > w.Desired {
		g.assume(fmt.Sprintf("the HorizontalPodAutoscaler keeps %s at %s", workload, phrase.Count(w.Desired, "replica")))
	}
}

// addAdmissionGaps notes what could refuse the workload's new pods without the simulation knowing.
func (s *search) addAdmissionGaps(g *gaps, after *snapshot.Snapshot, workload finding.Ref) {
	for _, need := range rollout.Needs(after, after.Find(workload)) {
		if s.admissionLacks(after, need) {
			g.lack(need.String())
		}
	}
	guards := admit.Guards(s.Before, workload.Namespace)
	if len(guards) == 0 {
		return
	}
	admittedBefore := s.Admitted || len(s.Before.PodsUnder(workload)) > 0 || s.Samples[workload].Pod != nil
	if admittedBefore {
		g.assume(fmt.Sprintf("%s still %s the pods", phrase.List(guards, 2), phrase.Plural(len(guards), "admits", "admit")))
	} else {
		g.doubt(phrase.List(guards, 2))
	}
}

// admissionLacks is true of evidence that admission reads and that is not there. The simulation notes what the scheduler lacks.
func (s *search) admissionLacks(after *snapshot.Snapshot, need snapshot.Need) bool {
	readByAdmission := need.Kind == snapshot.Namespaces || need.Kind == snapshot.Quotas || need.Kind == snapshot.LimitRanges
	if !readByAdmission || after.Meets(need) {
		return false
	}
	// Where the evidence was asked for, what is lacking could not be read.
	if s.Before.Attempted(snapshot.Pods) {
		return true
	}
	// Elsewhere an empty list leaves no trace. Evidence that has the namespaces or the ServiceAccounts was meant to be whole.
	return !s.Before.Namespaces.Known("") && !s.Before.ServiceAccounts.Known(s.Workloads[0].Namespace)
}
