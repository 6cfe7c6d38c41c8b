package rule

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/scope"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/kubectl"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// Question is what is asked of the evidence.
type Question struct {
	Scope scope.Scope
	// Now is the time to diagnose as of. If it is zero, that is when the evidence was taken.
	Now        time.Time
	Thresholds Thresholds
	Kubectl    kubectl.Writer
	// Leaving are nodes that are being drained, and so are no place for a pod.
	Leaving []string
	// NoLogs keeps containers' output out of the report.
	NoLogs bool
	// Memory, if set, speeds up a question that is put to one snapshot after another. It changes no answer.
	Memory *placement.PodCache
	// AllFixes seeks several fixes for each finding, however many findings there are.
	AllFixes bool
}

const (
	// MassFailure is the number of stuck workloads beyond which testing each on every node, and searching for its fixes, would take too long.
	MassFailure = 300
	// InDepth is how many of them still get that.
	InDepth = 10
)

// Pass is one run of the rules over one snapshot. It is not safe for concurrent use.
//
// Rules say what they read by asking for it through Want, Get or List. A live
// source runs the rules in planning passes and fetches what they asked for until
// they ask for nothing new. What the last pass still lacks is reported as unchecked.
type Pass struct {
	*snapshot.Snapshot
	Question
	// Planning is true if the verdicts will be thrown away, so costly work that asks for nothing can be skipped.
	Planning bool

	ctx     context.Context
	wanted  []snapshot.Need
	memos   map[any]any
	cluster *placement.Cluster
}

// NewPass starts a pass. Close it when done.
func NewPass(ctx context.Context, s *snapshot.Snapshot, q Question) *Pass {
	if q.Now.IsZero() {
		q.Now = s.Taken
	}
	return &Pass{Snapshot: q.Infer(ctx, s), Question: q, ctx: ctx, memos: map[any]any{}}
}

// Close releases the scheduler's state.
func (p *Pass) Close() {
	if p.cluster != nil {
		p.cluster.Close()
	}
}

// Want asks for evidence.
func (p *Pass) Want(needs ...snapshot.Need) { p.wanted = append(p.wanted, needs...) }

// Wanted returns what has been asked for and not yet taken.
func (p *Pass) Wanted() []snapshot.Need { return p.wanted }

// TakeWanted returns what has been asked for since the last call.
func (p *Pass) TakeWanted() []snapshot.Need {
	wanted := p.wanted
	p.wanted = nil
	return wanted
}

// Get asks for one object and returns it, or nil.
func Get[T kube.Object](p *Pass, table *snapshot.Table[T], namespace, name string) T {
	if name != "" {
		p.Want(snapshot.One(snapshot.KindOf[T](), namespace, name))
	}
	return table.Get(namespace, name)
}

// GetOptional is Get for an object that only enriches a finding.
func GetOptional[T kube.Object](p *Pass, table *snapshot.Table[T], namespace, name string) T {
	if name != "" {
		p.Want(snapshot.One(snapshot.KindOf[T](), namespace, name).IfAvailable())
	}
	return table.Get(namespace, name)
}

// List asks for the objects of a namespace, or of the cluster if it is empty, and returns those that are known.
func List[T kube.Object](p *Pass, table *snapshot.Table[T], namespace string) []T {
	p.Want(snapshot.List(snapshot.KindOf[T](), namespace))
	return table.In(namespace)
}

// ListOptional is List for objects that only enrich a finding.
func ListOptional[T kube.Object](p *Pass, table *snapshot.Table[T], namespace string) []T {
	p.Want(snapshot.List(snapshot.KindOf[T](), namespace).IfAvailable())
	return table.In(namespace)
}

// Events asks for the events about an object, and returns them oldest first.
func (p *Pass) Events(object kube.Object) snapshot.EventList {
	namespace := object.GetNamespace()
	if namespace == "" {
		namespace = metav1.NamespaceDefault
	}
	need := snapshot.List(snapshot.Events, namespace)
	need.Optional = p.SawEventsOf(object)
	p.Want(need)
	return p.EventsOf(object)
}

// Lineage returns an object's chain of owners, and asks for the first of them that is known only by name.
func (p *Pass) Lineage(object kube.Object) snapshot.Lineage {
	lineage := p.Snapshot.Lineage(object)
	if i := slices.IndexFunc(lineage, func(o snapshot.Owner) bool { return o.Object == nil }); i >= 0 {
		p.Want(needFor(lineage[i]).IfAvailable())
	}
	return lineage
}

func needFor(owner snapshot.Owner) snapshot.Need {
	ref := owner.Ref
	if r := snapshot.ResourceFor(owner.APIVersion, ref.Kind); r != nil {
		return snapshot.One(r.Kind, ref.Namespace, ref.Name)
	}
	return snapshot.Need{Kind: snapshot.Custom, Namespace: ref.Namespace, Name: ref.Name, APIVersion: owner.APIVersion, Type: ref.Kind}
}

// WorkloadRef names the object whose pod spec people edit.
func (p *Pass) WorkloadRef(object kube.Object) finding.Ref {
	return p.Snapshot.Lineage(object).Workload().Ref
}

// ContainerLog asks for the end of a container's log. Of the replicas that ask, only the first one's log is read.
func (p *Pass) ContainerLog(pod *corev1.Pod, c kube.Container, previous bool) (snapshot.Log, bool) {
	if p.NoLogs {
		return snapshot.Log{}, false
	}
	if log, found := p.Log(pod, c, previous); found {
		return log, true
	}
	type replicas struct {
		first     *corev1.Pod
		container string
		previous  bool
	}
	key := replicas{first: pod, container: c.Name, previous: previous}
	if siblings := p.Siblings(pod); len(siblings) > 0 {
		key.first = siblings[0]
	}
	chosen := Memo(p, key, func() *corev1.Pod { return pod })
	need := snapshot.Need{Kind: snapshot.Logs, Namespace: chosen.Namespace, Name: chosen.Name, Container: c.Name, Previous: previous}
	p.Want(need.IfAvailable())
	return p.Log(chosen, c, previous)
}

// Placement returns the scheduler's view of the cluster, which is built on first use.
func (p *Pass) Placement() (*placement.Cluster, error) {
	var err error
	if p.cluster == nil {
		p.cluster, err = p.Memory.New(p.ctx, p.Snapshot)
	}
	return p.cluster, err
}

// Memo computes a value once in a pass. Each caller keeps its keys apart by a type of its own.
func Memo[K comparable, V any](p *Pass, key K, compute func() V) V {
	if value, found := p.memos[key]; found {
		return value.(V)
	}
	value := compute()
	p.memos[key] = value
	return value
}

// Within is true if the time lies no further back than span. An unknown time does not.
func (p *Pass) Within(span time.Duration, t time.Time) bool {
	return !t.IsZero() && p.Now.Sub(t) <= span
}

// Current is true of an event that is recent, or undated.
func (p *Pass) Current(e snapshot.Event) bool {
	return e.Last.IsZero() || p.Within(p.Thresholds.Event, e.Last)
}

// Age gives the time since t: "12m".
func (p *Pass) Age(t time.Time) string { return phrase.Duration(p.Now.Sub(t)) }

// For gives " for 12m", or nothing if the time is unknown.
func (p *Pass) For(since time.Time) string {
	// The newest time in a file stands in for the present, and says nothing of how long ago that was.
	if since.IsZero() || p.Now.Sub(since) < time.Second {
		return ""
	}
	return " for " + p.Age(since)
}

// Ago gives " 12m ago", or nothing if the time is unknown.
func (p *Pass) Ago(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	if p.Now.Sub(t) < time.Second {
		return " just now"
	}
	return " " + p.Age(t) + " ago"
}

// Stamp is a value for a label or an annotation that differs from one run to the next, if the evidence has a date.
func (p *Pass) Stamp() string {
	if !p.HasDates() {
		return "now"
	}
	return p.Now.UTC().Format("20060102T150405Z")
}
