package diagnose

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/correlate"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/fix"
	"github.com/whystuck/whystuck/internal/fix/search"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/simulate/rollout"
)

// canSimulateFix is true of a verdict whose fix may be found by simulating the rollout.
func canSimulateFix(d correlate.Diagnosis) bool {
	if d.NoSearch {
		return false
	}
	switch d.Cause {
	case cause.QueueWait, cause.StaleSchedulingVerdict, cause.DeviceUnavailable, cause.ProvisioningFailed:
		return false
	case cause.NodeUnavailable:
		// It is the node that needs fixing. A patch that squeezes the workload in elsewhere would outlast the fault.
		return false
	case cause.SchedulerAbsent:
		return d.Culprit.Name != corev1.DefaultSchedulerName
	}
	if hasOnlyGuesses(d.Cause) {
		return false
	}
	hasAction := func(f finding.Fix) bool { return len(f.Actions) > 0 }
	return d.Cause.Stage() == cause.Scheduling || slices.ContainsFunc(d.Fixes, hasAction)
}

// hasOnlyGuesses is true of the causes whose fix can be written as a patch, and not verified.
func hasOnlyGuesses(code cause.Code) bool {
	return code == cause.OOMKilled || code == cause.ProbeKilled
}

// askForFixes asks for what the search for fixes will read.
func (r *run) askForFixes() {
	asked := map[finding.Ref]bool{}
	for _, workload := range r.workloadsToFix() {
		if workload.Object == nil || asked[workload.Ref] {
			continue
		}
		asked[workload.Ref] = true
		for _, need := range search.Needs(r.Snapshot, workload.Object) {
			r.Want(need.IfAvailable())
		}
	}
	for _, workload := range workloadsOf(r.verdicts) {
		for _, need := range fix.RetainNeeds(r.Snapshot, r.PodsUnder(workload)...) {
			r.Want(need)
		}
	}
	r.collectNeeds()
}

func (r *run) workloadsToFix() (all []snapshot.Owner) {
	for _, d := range r.verdicts {
		if canSimulateFix(d) && d.Due() {
			all = append(all, d.Lineage.Workload())
		}
	}
	if !r.Planning || len(r.Nodes.All()) == 0 {
		return all
	}
	// A planning pass gives no verdict on a pod that has no node.
	for _, pod := range r.PodsOn("") {
		if r.Covers(pod) && !kube.PodFinished(pod) {
			all = append(all, r.Lineage(pod).Workload())
		}
	}
	return all
}

// fixSearch is the search for one finding's fixes.
type fixSearch struct {
	*finding.Finding
	search.Problem
	// failure is what it panicked with, if it did.
	failure any
}

const (
	// manySearches is the number beyond which each finding gets only its best fix, unless all were asked for.
	manySearches = 25
	// maxWorkers bounds the searches that run at once, each of which has its own copy of the scheduler's state.
	maxWorkers = 8
)

// addFixes gives the findings the fixes that a search finds. A search that panics costs only its own.
func (r *run) addFixes(drafts []correlate.Draft) {
	var searches []*fixSearch
	for _, d := range drafts {
		if s := r.prepareSearch(d); s != nil {
			searches = append(searches, s)
		}
	}
	for _, s := range searches {
		s.BestOnly = len(searches) > manySearches && !r.AllFixes
	}
	// A caller's hooks need not be safe for concurrent use, and it limits the work itself.
	hooked := r.LimitSearch != nil || r.RestateProblem != nil
	if !hooked {
		searches = affordable(searches)
	}
	if !hooked && len(searches) > 1 && r.cluster() != nil {
		r.searchInParallel(searches)
	} else {
		r.searchInTurn(searches)
	}
	for _, s := range searches {
		if s.failure != nil {
			r.fail("fixes for "+s.Subject.String(), fmt.Sprint(s.failure))
		}
	}
	for _, d := range drafts {
		d.Fixes = fix.RetainFirst(r.Snapshot, r.Kubectl, workloadsOf(d.Members), d.Fixes)
	}
}

// affordable returns all the searches, or in a mass failure those of the first findings. The others keep their rules' advice.
func affordable(searches []*fixSearch) (kept []*fixSearch) {
	total := 0
	for _, s := range searches {
		total += len(s.Workloads)
	}
	if total <= rule.MassFailure {
		return searches
	}
	left := rule.InDepth
	for _, s := range searches {
		if len(s.Workloads) > left {
			s.Detail = strings.TrimSpace(s.Detail + " No fix was simulated, because too many workloads are stuck. Ask about one by name to get its fixes.")
			continue
		}
		kept = append(kept, s)
		left -= len(s.Workloads)
	}
	return kept
}

func (r *run) searchInTurn(searches []*fixSearch) {
	for _, s := range searches {
		find := func() []finding.Fix { return r.findFixes(s, r.cluster()) }
		if r.LimitSearch != nil {
			s.Fixes = search.Merge(s.Fixes, r.LimitSearch(s.Finding, find))
		} else {
			s.Fixes = search.Merge(s.Fixes, find())
		}
	}
}

// searchInParallel shares the searches out among the processors. None depends on another.
func (r *run) searchInParallel(searches []*fixSearch) {
	clusters := []*placement.Cluster{r.cluster()}
	for len(clusters) < min(len(searches), runtime.GOMAXPROCS(0), maxWorkers) {
		clone, err := clusters[0].Clone()
		if err != nil {
			break
		}
		clusters = append(clusters, clone)
	}
	queue := make(chan *fixSearch, len(searches))
	for _, s := range searches {
		queue <- s
	}
	close(queue)
	var workers sync.WaitGroup
	for _, cluster := range clusters {
		workers.Go(func() {
			for s := range queue {
				s.Fixes = search.Merge(s.Fixes, r.findFixes(s, cluster))
			}
		})
	}
	workers.Wait()
}

// cluster returns the scheduler's view, or nil if the evidence is not enough for a simulation.
func (r *run) cluster() *placement.Cluster {
	type placeable struct{}
	if r.RestateProblem != nil || !rule.Memo(r.Pass, placeable{}, func() bool { return search.Placeable(r.Snapshot) }) {
		return nil
	}
	cluster, _ := r.Placement()
	return cluster
}

// prepareSearch states a finding's problem, or returns nil if no simulation can help. It adds the fixes that are only guessed.
func (r *run) prepareSearch(d correlate.Draft) *fixSearch {
	defer func() {
		if failure := recover(); failure != nil {
			r.fail("fixes for "+d.Subject.String(), fmt.Sprint(failure))
		}
	}()
	lead := d.Members[0]
	p := search.Problem{
		Scenario: rollout.Scenario{Before: r.Snapshot, After: r.Snapshot, Workloads: workloadsOf(d.Members)},
		Kubectl:  r.Kubectl,
		Stamp:    r.Stamp(),
		Refused:  d.Stage == cause.Admission,
	}
	if pod := lead.Pod(); pod != nil && hasOnlyGuesses(d.Cause) && !lead.NoSearch {
		d.Fixes = search.Merge(d.Fixes, p.Guess(d.Cause, pod))
	}
	if !canSimulateFix(lead) || r.NoFixes {
		return nil
	}
	// The quota is the last step of admission, so a pod that it refuses has passed the others.
	p.Admitted = d.Cause == cause.QuotaExceeded || d.Cause == cause.ControllerBackOff
	if d.Cause == cause.SchedulerAbsent {
		p.Absent = []string{lead.Culprit.Name}
	}
	return &fixSearch{Finding: d.Finding, Problem: p}
}

func workloadsOf(verdicts []correlate.Diagnosis) (workloads []finding.Ref) {
	listed := map[finding.Ref]bool{}
	for _, d := range verdicts {
		if workload := d.Lineage.Workload().Ref; !listed[workload] {
			listed[workload] = true
			workloads = append(workloads, workload)
		}
	}
	return workloads
}

func (r *run) findFixes(s *fixSearch, cluster *placement.Cluster) []finding.Fix {
	defer func() { s.failure = recover() }()
	if r.ctx.Err() != nil {
		return nil
	}
	p := s.Problem
	p.Cluster = cluster
	if r.RestateProblem != nil {
		p = r.RestateProblem(p)
	}
	found := search.Search(r.ctx, p)
	if s.Cause == cause.ControllerBackOff {
		return found
	}
	// If a retry is all that the simulation needs, it has not met the refusal, so something that it does not know is behind that.
	onlyRetries := func(f finding.Fix) bool { return slices.Equal(f.Actions, []finding.Action{finding.WakeController}) }
	return slices.DeleteFunc(found, onlyRetries)
}
