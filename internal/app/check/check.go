// Package check says what will get stuck if some manifests are applied. It
// lays them over a snapshot, replays their rollouts, and has the same rules
// explain whatever the replay ends on.
package check

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/whystuck/whystuck/internal/analysis/correlate"
	"github.com/whystuck/whystuck/internal/analysis/diagnose"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/fix/search"
	"github.com/whystuck/whystuck/internal/kube/validate"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/simulate/rollout"
	"github.com/whystuck/whystuck/internal/source/manifest"
)

// Request is some manifests and what to check them against.
type Request struct {
	Documents []*manifest.Document
	// Cluster is nil if there is none to check against.
	Cluster *snapshot.Snapshot
	// Admission, if set, is asked about every document and each workload's pod.
	Admission Admission
	// StandIn, if set, is a namespace in which Admission may validate the objects whose own does not exist yet.
	StandIn  string
	Question rule.Question
}

// check is one run.
type check struct {
	Request
	*applied
	scenario  rollout.Scenario
	obstacles []*rollout.Obstacle
	// settled, if set, is the scenario in which fixes are tried: the input is too large to replay all of it for each.
	settled *rollout.Scenario
	// dryRuns are the API server's answers about the documents, and refused what it has said of the workloads' pods.
	dryRuns map[*manifest.Document]*dryRun
	refused map[finding.Ref]string
	// definitions are the input's CustomResourceDefinitions, and nodePorts has the Service that gets each.
	definitions map[schema.GroupKind]*manifest.Document
	nodePorts   map[int32]*corev1.Service
	unchecked   []finding.Unchecked
	skipped     map[finding.Unchecked]bool
	// inconclusive is true if what was not checked rules out an all-clear.
	inconclusive bool
}

// Lacking returns the evidence that checking the documents needs next.
func Lacking(s *snapshot.Snapshot, documents []*manifest.Document) []snapshot.Need {
	return lacking(s, apply(s, documents).needs())
}

func lacking(s *snapshot.Snapshot, needs []snapshot.Need) []snapshot.Need {
	return slices.DeleteFunc(needs, func(need snapshot.Need) bool {
		_, tried := s.Attempt(need)
		return tried || s.Meets(need)
	})
}

// Run checks the documents.
func Run(ctx context.Context, r Request) (*finding.Report, error) {
	before := r.Cluster
	if before == nil {
		before = snapshot.NewBuilder().Build()
	}
	before = r.Question.Infer(ctx, before)
	c := &check{Request: r, applied: apply(before, r.Documents), refused: map[finding.Ref]string{}}
	c.scenario = rollout.Scenario{Before: before, After: c.after, Workloads: c.workloads, Predicting: true, Absent: c.absentSchedulers()}
	if search.Placeable(before) {
		cluster, err := placement.New(ctx, before)
		if err != nil {
			return nil, err
		}
		defer cluster.Close()
		c.scenario.Cluster = cluster
	}
	c.definitions, c.nodePorts = definitionsIn(r.Documents), c.nodePortHolders()
	c.askServer(ctx)
	c.askAboutPods(ctx)
	world, outcome := c.replay()
	if outcome != nil && outcome.InTurns() && !outcome.Finishes() {
		c.settled = new(c.scenario)
		c.settled.Before, c.settled.After = outcome.Settled()
		if c.settled.Cluster != nil {
			cluster, err := placement.New(ctx, c.settled.Before)
			if err != nil {
				return nil, err
			}
			defer cluster.Close()
			c.settled.Cluster = cluster
		}
	}
	report, err := diagnose.Options{RestateProblem: c.pose}.Conclude(ctx, world, r.Question, c.verdicts)
	if err != nil {
		return nil, err
	}
	c.skipUnvalidated()
	report.Checked = finding.Checked{Workloads: len(c.workloads), Objects: len(c.Documents)}
	c.finish(report, c.needs())
	return report, nil
}

// skipUnvalidated notes what could not be checked of the kinds that whystuck has no code for.
func (c *check) skipUnvalidated() {
	for _, d := range c.Documents {
		switch {
		case d.Invalid:
		case d.Object == nil && c.Admission == nil:
			c.skip(d.Kind+" objects", "custom resources are not validated, and the pods that they may lead to are not foreseen")
		case d.Object == nil && d.Kind != "CustomResourceDefinition":
			c.skip(d.Kind+" objects", "the pods that custom resources may lead to are not foreseen")
		case d.Object != nil && c.Admission == nil && !validate.Knows(d.Object):
			c.skip("the values in "+d.Kind+" objects", "only a live cluster can be asked")
		}
	}
}

// replay returns the cluster as it will be. The outcome is nil if there could be no replay.
func (c *check) replay() (*snapshot.Snapshot, *rollout.Outcome) {
	quick := c.scenario
	quick.Quick = true
	outcome, err := rollout.Replay(quick)
	if err != nil {
		c.skip("the rollouts", err.Error())
		c.inconclusive = true
		return c.after, nil
	}
	for _, ref := range outcome.TooLarge {
		c.skip("the rollout of "+ref.String(), rollout.ErrTooLarge.Error())
		c.inconclusive = true
	}
	for _, doubt := range outcome.Doubts {
		if c.Cluster != nil {
			c.skip(doubt, "cannot be replayed")
		}
	}
	if outcome.Finishes() {
		return c.after, outcome
	}
	c.obstacles = outcome.Obstacles
	return outcome.World(), outcome
}

func (c *check) skip(what, why string) {
	if c.skipped == nil {
		c.skipped = map[finding.Unchecked]bool{}
	}
	if entry := (finding.Unchecked{What: what, Why: why}); !c.skipped[entry] {
		c.skipped[entry], c.unchecked = true, append(c.unchecked, entry)
	}
}

// pose has fixes made to the manifests, and verified together with all the other workloads in them.
func (c *check) pose(p search.Problem) search.Problem {
	own := p.Workloads
	p.Scenario, p.Refused, p.Admitted, p.Unapplied = c.scenario, false, false, c.unapplied
	if c.settled != nil {
		// A fix for very many workloads at once would take too long to replay. They keep the advice of their rule.
		if p.Scenario = *c.settled; len(own) > rollout.MostTogether {
			own = nil
		}
		p.Workloads = own
		return p
	}
	p.Workloads = slices.Clone(own)
	for _, ref := range c.workloads {
		switch {
		case slices.Contains(own, ref):
		case slices.ContainsFunc(c.obstacles, func(o *rollout.Obstacle) bool { return o.Workload == ref }):
			p.Others = append(p.Others, ref)
		default:
			p.Workloads = append(p.Workloads, ref)
		}
	}
	return p
}

func (c *check) verdicts(p *rule.Pass) []correlate.Diagnosis {
	judged := slices.Concat(c.invalid(p), c.unadmitted(p), c.refusedByServer(p), c.earlyHooks(p), c.stuck(p))
	return c.timeless(append(judged, c.sharedClaims(p, judged)...))
}

// timeless makes verdicts count at once, since nothing has begun yet.
func (c *check) timeless(judged []correlate.Diagnosis) []correlate.Diagnosis {
	for _, j := range judged {
		j.Since, j.Grace, j.LastResort = time.Time{}, 0, false
		c.cite(j)
	}
	return judged
}

func pointAt(j correlate.Diagnosis, d *manifest.Document) {
	j.Location = d.Location
	j.Evidence = slices.Insert(j.Evidence, 0, finding.Evidence{Source: d.Location.String(), Text: d.Ref.String()})
}

// cite points at the manifest, and drops the commands about what does not exist yet.
func (c *check) cite(j correlate.Diagnosis) {
	if d := c.documents[j.Lineage.Workload().Ref]; d != nil && j.Location == (finding.Location{}) {
		pointAt(j, d)
	}
	premature := func(command string) bool {
		return slices.ContainsFunc(strings.Fields(command), func(word string) bool {
			kind, name, _ := strings.Cut(word, "/")
			r := snapshot.ResourceCalled(kind)
			return r != nil && name != "" && (r.Kind == snapshot.Pods && c.before.Pods.Get(j.Lineage[0].Ref.Namespace, name) == nil ||
				c.unapplied[finding.Ref{Kind: r.Name, Namespace: j.Lineage[0].Ref.Namespace, Name: name}])
		})
	}
	j.Next = slices.DeleteFunc(j.Next, premature)
	for i := range j.Fixes {
		j.Fixes[i].Commands = slices.DeleteFunc(j.Fixes[i].Commands, premature)
	}
}

// finish makes the report one about what will be.
func (c *check) finish(report *finding.Report, needs []snapshot.Need) {
	report.Mode, report.Inconclusive = finding.Predicted, report.Inconclusive || c.inconclusive
	for i := range report.Findings {
		f := &report.Findings[i]
		f.Pods = slices.DeleteFunc(f.Pods, func(pod string) bool {
			namespace, name, _ := strings.Cut(pod, "/")
			return c.before.Pods.Get(namespace, name) == nil
		})
	}
	if c.Cluster == nil {
		report.Unchecked = nil
		c.skip("the cluster's nodes, quotas, policies and existing objects", finding.NotInInput)
	}
	for _, need := range needs {
		if failure, _ := c.before.Attempt(need); failure != "" && !c.before.Meets(need) {
			c.skip(need.String(), failure)
		} else if c.Cluster != nil && need.Kind == snapshot.Nodes && c.scenario.Cluster == nil {
			c.skip(need.String(), finding.NotInInput)
		}
	}
	c.skipUnsaved(needs)
	for _, entry := range report.Unchecked {
		if !c.before.Live || entry.Why != finding.NotInInput {
			c.skip(entry.What, entry.Why)
		}
	}
	report.Unchecked = append([]finding.Unchecked{}, c.unchecked...)
	diagnose.MakeSafe(report)
}
