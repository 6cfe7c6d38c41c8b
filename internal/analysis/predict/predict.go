// Package predict says what would get stuck if manifests were applied or nodes drained. It lays the change over
// a snapshot, simulates what Kubernetes would do, and has the ordinary rules explain where the simulation stops.
package predict

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/correlate"
	"github.com/whystuck/whystuck/internal/analysis/diagnose"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/fix/search"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/simulate/rollout"
)

// DryRuns are a live API server's answers about a Plan.
type DryRuns struct {
	// Objects has the answer for each manifest that was sent.
	Objects map[*Manifest]*DryRun
	// AdmittedPods has the pod of each workload as admission would create it, and RefusedPods the message if it would not.
	AdmittedPods map[finding.Ref]*corev1.Pod
	RefusedPods  map[finding.Ref]string
	// Gaps are the dry runs that gave no answer.
	Gaps
}

// DryRun is the answer about one manifest.
type DryRun struct {
	// NoNamespace is true if the object's namespace does not exist.
	NoNamespace bool
	// Problems say why it is invalid, and Refusal why admission rejects it.
	Problems []Problem
	Refusal  string
}

// prediction is one run, for manifests or for a drain.
type prediction struct {
	*Plan
	Gaps
	dryRuns DryRuns
	// canDryRun is true if there is an API server to ask.
	canDryRun bool
	// draining are the nodes that a drain empties.
	draining []string

	scenario  rollout.Scenario
	obstacles []*rollout.Obstacle
	// settled, if set, is the scenario in which fixes are tried, because the input is too large to simulate for each fix.
	settled *rollout.Scenario
}

// Run reports what would get stuck. dryRuns is nil if there is no API server to ask.
func (plan *Plan) Run(ctx context.Context, q rule.Question, dryRuns *DryRuns) (*finding.Report, error) {
	c := &prediction{Plan: plan}
	c.scenario = rollout.Scenario{
		Before: plan.before, After: plan.after, Workloads: plan.workloads, Predicting: true, Absent: plan.absentSchedulers(),
	}
	if search.Placeable(plan.before) {
		cluster, err := placement.New(ctx, plan.before)
		if err != nil {
			return nil, err
		}
		defer cluster.Close()
		c.scenario.Cluster = cluster
	}
	if dryRuns != nil {
		c.useDryRuns(*dryRuns)
	} else {
		c.skipWhatNeedsDryRuns()
	}

	world, outcome := c.simulate()
	if outcome != nil && outcome.InTurns() && !outcome.Finishes() {
		settled := c.scenario
		settled.Before, settled.After = outcome.Settled()
		if settled.Cluster != nil {
			cluster, err := placement.New(ctx, settled.Before)
			if err != nil {
				return nil, err
			}
			defer cluster.Close()
			settled.Cluster = cluster
		}
		c.settled = &settled
	}

	report, err := diagnose.Options{RestateProblem: c.restateProblem}.Conclude(ctx, world, q, c.diagnose)
	if err != nil {
		return nil, err
	}
	needs := c.Needs()
	c.skipUnvalidatedKinds()
	c.skipUnread(needs)
	c.skipMissingFromDump(needs)
	report.Checked = finding.Checked{Workloads: len(c.workloads), Objects: len(c.manifests)}
	c.finish(report)
	return report, nil
}

func (c *prediction) useDryRuns(dryRuns DryRuns) {
	c.canDryRun = true
	c.dryRuns = dryRuns
	c.Gaps = dryRuns.Gaps
	c.scenario.Samples = map[finding.Ref]rollout.Sample{}
	for ref, pod := range dryRuns.AdmittedPods {
		c.scenario.Samples[ref] = rollout.Sample{Pod: snapshot.Adopt(pod), Template: kube.TemplateOf(c.after.Find(ref))}
	}
}

// simulate returns the cluster as it would be. The outcome is nil if the simulation could not run.
func (c *prediction) simulate() (*snapshot.Snapshot, *rollout.Outcome) {
	quick := c.scenario
	quick.Quick = true
	outcome, err := rollout.Simulate(quick)
	if err != nil {
		c.SkipEssential("the rollouts", err.Error())
		return c.after, nil
	}
	for _, ref := range outcome.TooLarge {
		c.SkipEssential("the rollout of "+ref.String(), rollout.ErrTooLarge.Error())
	}
	if !c.offline {
		for _, doubt := range outcome.Doubts {
			c.Skip(doubt, "cannot be simulated")
		}
	}
	if outcome.Finishes() {
		return c.after, outcome
	}
	c.obstacles = outcome.Obstacles
	return outcome.World(), outcome
}

// restateProblem has fixes made to the manifests, and verified together with all the other workloads in them.
func (c *prediction) restateProblem(problem search.Problem) search.Problem {
	stuck := problem.Workloads
	problem.Refused = false
	problem.Admitted = false
	problem.Unapplied = c.inInput
	if c.settled != nil {
		problem.Scenario = *c.settled
		problem.Workloads = stuck
		// A fix for very many workloads at once would take too long to simulate. They keep the advice of their rule.
		if len(stuck) > rollout.MostTogether {
			problem.Workloads = nil
		}
		return problem
	}
	problem.Scenario = c.scenario
	problem.Workloads = slices.Clone(stuck)
	for _, ref := range c.workloads {
		if slices.Contains(stuck, ref) {
			continue
		}
		if slices.ContainsFunc(c.obstacles, func(o *rollout.Obstacle) bool { return o.Workload == ref }) {
			problem.Others = append(problem.Others, ref)
		} else {
			problem.Workloads = append(problem.Workloads, ref)
		}
	}
	return problem
}

func (c *prediction) diagnose(p *rule.Pass) []correlate.Diagnosis {
	all := slices.Concat(
		c.diagnoseInvalid(p),
		c.diagnoseAdmission(p),
		c.diagnoseDryRunRefusals(p),
		c.diagnoseEarlyHooks(p),
		c.diagnoseObstacles(p),
		c.diagnoseResourceClaims(p),
	)
	all = append(all, c.diagnoseSharedPVCs(p, all)...)
	return c.asPredictions(all)
}

// newDiagnosis starts a diagnosis of a manifest.
func newDiagnosis(p *rule.Pass, m *Manifest, code cause.Code) correlate.Diagnosis {
	return correlate.Diagnosis{Verdict: p.Verdict(code, time.Time{}), Lineage: snapshot.Lineage{{Ref: m.Ref, APIVersion: m.APIVersion}}}
}

// asPredictions adapts verdicts to what has not happened yet: they have no grace period, and point at the manifest.
func (c *prediction) asPredictions(all []correlate.Diagnosis) []correlate.Diagnosis {
	for _, d := range all {
		d.Since = time.Time{}
		d.Grace = 0
		d.LastResort = false
		if m := c.byRef[d.Lineage.Workload().Ref]; m != nil && d.Location == (finding.Location{}) {
			citeManifest(d, m)
		}
		isPremature := func(command string) bool { return c.namesFutureObject(command, d.Lineage[0].Ref.Namespace) }
		d.Next = slices.DeleteFunc(d.Next, isPremature)
		for i := range d.Fixes {
			d.Fixes[i].Commands = slices.DeleteFunc(d.Fixes[i].Commands, isPremature)
		}
	}
	return all
}

func citeManifest(d correlate.Diagnosis, m *Manifest) {
	d.Location = m.Location
	d.Evidence = slices.Insert(d.Evidence, 0, finding.Evidence{Source: m.Location.String(), Text: m.Ref.String()})
}

// namesFutureObject reports whether a kubectl command has a TYPE/NAME argument for a simulated pod or an object of the input.
func (c *prediction) namesFutureObject(command, namespace string) bool {
	for _, argument := range strings.Fields(command) {
		kind, name, _ := strings.Cut(argument, "/")
		resource := snapshot.ResourceCalled(kind)
		if resource == nil || name == "" {
			continue
		}
		simulatedPod := resource.Kind == snapshot.Pods && c.before.Pods.Get(namespace, name) == nil
		if simulatedPod || c.Has(finding.Ref{Kind: resource.Name, Namespace: namespace, Name: name}) {
			return true
		}
	}
	return false
}

// finish marks the report as a prediction, drops the simulated pods from it, and adds what was not checked.
func (c *prediction) finish(report *finding.Report) {
	report.Mode = finding.Predicted
	report.Inconclusive = report.Inconclusive || c.inconclusive
	for i := range report.Findings {
		f := &report.Findings[i]
		f.Pods = slices.DeleteFunc(f.Pods, func(pod string) bool {
			namespace, name, _ := strings.Cut(pod, "/")
			return c.before.Pods.Get(namespace, name) == nil
		})
	}
	for _, entry := range report.Unchecked {
		// With an API server, all that the prediction needs has been read. The rules may ask for more, to enrich a finding.
		onlyEnriches := c.canDryRun && entry.Why == finding.NotInInput
		if !c.offline && !onlyEnriches {
			c.Skip(entry.What, entry.Why)
		}
	}
	report.Unchecked = append([]finding.Unchecked{}, c.unchecked...)
	diagnose.MakeSafe(report)
}
