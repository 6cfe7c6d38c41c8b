package diagnose

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/correlate"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/fix/search"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/simulate/rollout"
)

// replayable is true of a verdict whose fix may be found by replaying the rollout.
func replayable(j correlate.Diagnosis) bool {
	if j.NoSearch {
		return false
	}
	switch j.Cause {
	case cause.QueueWait, cause.StaleSchedulingVerdict, cause.DeviceUnavailable, cause.ProvisioningFailed:
		return false
	case cause.NodeUnavailable:
		// It is the node that needs fixing. A patch that squeezes the workload in elsewhere would outlast the fault.
		return false
	case cause.SchedulerAbsent:
		return j.Culprit.Name != corev1.DefaultSchedulerName
	}
	return j.Cause.Stage() == cause.Scheduling || slices.ContainsFunc(j.Fixes, func(f finding.Fix) bool { return len(f.Actions) > 0 && !guessed(j.Cause) })
}

// guessed is true of the causes whose fix can be written as a patch, and not verified.
func guessed(code cause.Code) bool { return code == cause.OOMKilled || code == cause.ProbeKilled }

// askForRemedies asks for what the search for fixes will read.
func (r *run) askForRemedies() {
	asked := map[finding.Ref]bool{}
	ask := func(author snapshot.Owner) {
		if author.Object != nil && !asked[author.Ref] {
			asked[author.Ref] = true
			for _, need := range search.Needs(r.Snapshot, author.Object) {
				r.Want(need.IfAvailable())
			}
		}
	}
	for _, j := range r.judged {
		if replayable(j) && j.Due() {
			ask(j.Lineage.Workload())
		}
	}
	// A planning pass gives no verdict on a pod that has no node.
	for _, pod := range r.PodsOn("") {
		if r.Planning && r.Covers(pod) && !kube.PodFinished(pod) && len(r.Nodes.All()) > 0 {
			ask(r.Lineage(pod).Workload())
		}
	}
	r.collect()
}

// fixSearch is the seeking of one finding's fixes.
type fixSearch struct {
	*finding.Finding
	search.Problem
	// failure is what it panicked with, if it did.
	failure any
}

// manySearches is the number beyond which each finding gets only its best fix, unless all were asked for.
const manySearches = 25

// mend gives the findings the fixes that a search finds. A search that panics costs only its own.
func (r *run) mend(drafts []correlate.Draft) {
	var searches []*fixSearch
	for _, d := range drafts {
		if s := r.pose(d); s != nil {
			searches = append(searches, s)
		}
	}
	for _, s := range searches {
		s.BestOnly = len(searches) > manySearches && !r.AllFixes
	}
	if r.LimitSearch == nil && r.RestateProblem == nil {
		searches = affordable(searches)
	}
	if len(searches) > 1 && r.LimitSearch == nil && r.RestateProblem == nil && r.cluster() != nil {
		r.searchTogether(searches)
	} else {
		for _, s := range searches {
			find := func() []finding.Fix { return r.find(s, r.cluster()) }
			if r.LimitSearch != nil {
				s.Fixes = search.Merge(s.Fixes, r.LimitSearch(s.Finding, find))
			} else {
				s.Fixes = search.Merge(s.Fixes, find())
			}
		}
	}
	for _, s := range searches {
		if s.failure != nil {
			r.fail("fixes for "+s.Subject.String(), fmt.Sprint(s.failure))
		}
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
		if len(s.Workloads) <= left {
			kept, left = append(kept, s), left-len(s.Workloads)
		} else {
			s.Detail = strings.TrimSpace(s.Detail + " No fix was simulated, since so many workloads are stuck; name one for that.")
		}
	}
	return kept
}

// searchTogether shares the searches out among the processors. None depends on another.
func (r *run) searchTogether(searches []*fixSearch) {
	clusters := []*placement.Cluster{r.cluster()}
	for len(clusters) < min(len(searches), runtime.GOMAXPROCS(0), 8) {
		twin, err := clusters[0].Twin()
		if err != nil {
			break
		}
		clusters = append(clusters, twin)
	}
	var group sync.WaitGroup
	var taken atomic.Int64
	for _, cluster := range clusters {
		group.Go(func() {
			for n := taken.Add(1); n <= int64(len(searches)); n = taken.Add(1) {
				s := searches[n-1]
				s.Fixes = search.Merge(s.Fixes, r.find(s, cluster))
			}
		})
	}
	group.Wait()
}

// cluster returns the scheduler's view, or nil if the evidence is not enough for a replay.
func (r *run) cluster() (c *placement.Cluster) {
	type placeable struct{}
	if r.RestateProblem == nil && rule.Memo(r.Pass, placeable{}, func() bool { return search.Placeable(r.Snapshot) }) {
		c, _ = r.Placement()
	}
	return c
}

// pose states a finding's problem, or returns nil if no replay can help. It adds the fixes that are only guessed.
func (r *run) pose(d correlate.Draft) *fixSearch {
	defer func() {
		if failure := recover(); failure != nil {
			r.fail("fixes for "+d.Subject.String(), fmt.Sprint(failure))
		}
	}()
	lead := d.Members[0]
	p := search.Problem{Scenario: rollout.Scenario{Before: r.Snapshot, After: r.Snapshot}, Kubectl: r.Kubectl, Stamp: r.Stamp(), Refused: d.Stage == cause.Admission}
	listed := map[finding.Ref]bool{}
	for _, j := range d.Members {
		if author := j.Lineage.Workload().Ref; !listed[author] {
			listed[author], p.Workloads = true, append(p.Workloads, author)
		}
	}
	if pod, ok := lead.Lineage[0].Object.(*corev1.Pod); ok && guessed(d.Cause) && !lead.NoSearch {
		d.Fixes = search.Merge(d.Fixes, p.Guess(d.Cause, pod))
	}
	if !replayable(lead) || r.NoFixes {
		return nil
	}
	// The quota is the last step of admission, so a pod that it refuses has passed the others.
	p.Admitted = d.Cause == cause.QuotaExceeded || d.Cause == cause.ControllerBackOff
	if d.Cause == cause.SchedulerAbsent {
		p.Absent = []string{lead.Culprit.Name}
	}
	return &fixSearch{Finding: d.Finding, Problem: p}
}

func (r *run) find(s *fixSearch, cluster *placement.Cluster) []finding.Fix {
	defer func() { s.failure = recover() }()
	if r.ctx.Err() != nil {
		return nil
	}
	p := s.Problem
	if p.Cluster = cluster; r.RestateProblem != nil {
		p = r.RestateProblem(p)
	}
	found := search.Search(r.ctx, p)
	if s.Cause != cause.ControllerBackOff {
		// The replay has not met the refusal, so something that it does not know is behind that.
		found = slices.DeleteFunc(found, func(fix finding.Fix) bool { return slices.Equal(fix.Actions, []finding.Action{finding.WakeController}) })
	}
	return found
}
