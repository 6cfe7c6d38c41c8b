package disruption

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
)

// Evictions is what the events show of one workload's evictions, across all the names that its pods have had.
type Evictions struct {
	// Lineage is that of the pod in the latest step. That pod may no longer exist.
	Lineage snapshot.Lineage
	// steps and bindings are oldest first.
	steps    steps
	bindings []binding
}

// step is one part of an eviction, such as a request, a refusal or a removal, with the event that reports it.
type step struct {
	message.Step
	event snapshot.Event
}

func (s step) at() time.Time { return s.event.Last }

// steps are oldest first.
type steps []step

func (ss steps) with(signs ...message.Sign) steps {
	return filter(ss, func(s step) bool { return slices.Contains(signs, s.Sign) })
}

func (ss steps) last() step { return ss[len(ss)-1] }

// latest returns the field's value in the latest step that has one.
func (ss steps) latest(field func(step) string) string {
	for _, s := range slices.Backward(ss) {
		if value := field(s); value != "" {
			return value
		}
	}
	return ""
}

func (ss steps) reason() string  { return ss.latest(func(s step) string { return s.Why }) }
func (ss steps) node() string    { return ss.latest(func(s step) string { return s.Node }) }
func (ss steps) refuser() string { return ss.latest(func(s step) string { return s.RefuserName }) }

func (ss steps) evictor() evictor {
	return evictor{
		name: ss.latest(func(s step) string { return s.Actor }),
		user: ss.latest(func(s step) string { return s.User }),
	}
}

// count includes the repeats that each event stands for.
func (ss steps) count() (n int) {
	for _, s := range ss {
		n += int(s.event.Count)
	}
	return n
}

func (ss steps) interval() time.Duration { return medianInterval(ss, step.at) }

func (ss steps) citeLast(v *rule.Verdict, n int) {
	for _, s := range tail(ss, n) {
		v.CiteEvent(s.event)
	}
}

// binding is one pod being assigned to a node, from its Scheduled event.
type binding struct {
	pod, node string
	event     snapshot.Event
	// gone is true if that very pod is known to be deleted or stopping.
	gone bool
}

func (b binding) at() time.Time { return b.event.Last }

func (e *Evictions) workload() finding.Ref { return e.Lineage.Workload().Ref }

func (e *Evictions) namespace() string { return e.Lineage[0].Ref.Namespace }

func (e *Evictions) hasRefusals() bool {
	return slices.ContainsFunc(e.steps, func(s step) bool { return s.Sign == message.Refused })
}

func (e *Evictions) gonePods() []binding {
	return filter(e.bindings, func(b binding) bool { return b.gone })
}

// lastNode returns the node that the pods were last assigned to, and how many times in a row.
func (e *Evictions) lastNode() (node string, inARow int) {
	for _, b := range slices.Backward(e.bindings) {
		if inARow > 0 && b.node != node {
			break
		}
		node = b.node
		inARow++
	}
	return cmp.Or(node, e.steps.node()), inARow
}

// changedNode reports whether the latest pod went to another node than the one before it.
func (e *Evictions) changedNode() bool {
	_, inARow := e.lastNode()
	return len(e.bindings) > 1 && inARow == 1
}

// newestPod returns the workload's newest pod that exists, or nil.
func (e *Evictions) newestPod(p *rule.Pass) (newest *corev1.Pod) {
	if pod, ok := e.Lineage[0].Object.(*corev1.Pod); ok && !kube.PodFinished(pod) {
		return pod
	}
	for _, pod := range p.PodsUnder(e.workload()) {
		if newest == nil || pod.CreationTimestamp.After(newest.CreationTimestamp.Time) {
			newest = pod
		}
	}
	return newest
}

// replicas returns how many pods the workload has at a time.
func (e *Evictions) replicas(p *rule.Pass) (n int, known bool) {
	if w, ok := workloadWithStatus(p, e.Lineage); ok {
		n = int(w.Desired)
	} else {
		n = len(p.PodsUnder(e.workload()))
	}
	return n, n > 0
}

// namePrefix returns the part of a pod's name that its replacements share. For a StatefulSet that is the whole name.
func (e *Evictions) namePrefix(pod string) string {
	const randomSuffix = len("-x7k2p")
	cut := strings.LastIndexByte(pod, '-')
	if cut > 0 && len(pod)-cut == randomSuffix && e.workload().Kind != "StatefulSet" {
		return pod[:cut]
	}
	return pod
}

// reusesName reports whether the pod's replacement has the same name.
func (e *Evictions) reusesName(pod string) bool { return e.namePrefix(pod) == pod }

// workloadWithStatus returns the lineage's workload, if the evidence shows its status.
func workloadWithStatus(p *rule.Pass, lineage snapshot.Lineage) (kube.Workload, bool) {
	w, ok := kube.WorkloadOf(lineage.Workload().Object)
	return w, ok && p.Shows(w.Object, snapshot.Status)
}

// medianInterval returns the median time between the items, leaving out those that are simultaneous. It is zero if none are left.
func medianInterval[S ~[]T, T any](items S, at func(T) time.Time) time.Duration {
	var gaps []time.Duration
	for i := 1; i < len(items); i++ {
		previous := at(items[i-1])
		if gap := at(items[i]).Sub(previous); gap >= time.Second/2 && !previous.IsZero() {
			gaps = append(gaps, gap.Round(time.Second))
		}
	}
	if len(gaps) == 0 {
		return 0
	}
	slices.Sort(gaps)
	return gaps[(len(gaps)-1)/2]
}

// filter returns a new slice of the items to keep.
func filter[S ~[]T, T any](items S, keep func(T) bool) (kept S) {
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// tail returns the last n items, or all if there are fewer.
func tail[S ~[]T, T any](items S, n int) S { return items[max(0, len(items)-n):] }
