// Package watch keeps the evidence about a cluster up to date. It lists and
// watches each kind for as long as the rules ask for it, and leaves to package
// live what cannot be watched: logs, key names and the objects of other kinds.
package watch

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/source/live"
)

// Source follows one cluster. Only one goroutine at a time may call Load.
type Source struct {
	ctx     context.Context
	cluster *live.Cluster
	// namespaces are those that are diagnosed. The empty one stands for all.
	namespaces []string
	wake       chan struct{}

	mutex  sync.Mutex
	feeds  map[snapshot.Need]*feed
	pieces map[snapshot.Need]*piece
	// slots bounds the pieces that are being fetched.
	slots chan struct{}
	// silent says by namespace why the last ping failed.
	silent map[string]string
	// blind is when no pods at all could last be read.
	blind time.Time
	// asked is what the last load was asked for, and concerned what the last report is about.
	asked     map[snapshot.Need]bool
	concerned map[finding.Ref]bool
	// passed are the objects that have changed since the last report without a signal.
	passed map[finding.Ref]bool
	// disruptions have been reported since the last view.
	disruptions map[finding.Ref]*corev1.Event
}

// View is the evidence at one moment.
type View struct {
	// Snapshot is nil if the evidence is too old or too uneven to be diagnosed.
	*snapshot.Snapshot
	// Stale says what cannot be followed at present. It is empty if all can.
	Stale []finding.Unchecked
	// Blind are the namespaces, among several, whose pods cannot be read.
	Blind []string
	// Disruptions are the events that have told of a step of an eviction since the last view.
	Disruptions []*corev1.Event
}

// Start follows the namespaces, of which the empty one stands for all, until ctx ends.
func Start(ctx context.Context, cluster *live.Cluster, namespaces []string) *Source {
	s := &Source{
		ctx: ctx, cluster: cluster, namespaces: namespaces, wake: make(chan struct{}, 1), slots: make(chan struct{}, 12),
		feeds: map[snapshot.Need]*feed{}, pieces: map[snapshot.Need]*piece{}, silent: map[string]string{},
		passed: map[finding.Ref]bool{}, disruptions: map[finding.Ref]*corev1.Event{},
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, namespace := range namespaces {
		// Events are followed from the start because a disruption has to be seen before anything is stuck.
		for _, kind := range []snapshot.Kind{snapshot.Pods, snapshot.Events} {
			s.startFeed(snapshot.List(kind, namespace)).lasting = true
		}
		go s.ping(namespace)
	}
	return s
}

// Changes signals that something has happened which may well alter the diagnosis.
func (s *Source) Changes() <-chan struct{} { return s.wake }

func (s *Source) signal() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// Load returns the present evidence, once it has all that needs asks for. Remembered events are added where the cluster no longer has them.
func (s *Source) Load(ctx context.Context, remembered []*corev1.Event, needs func(*snapshot.Snapshot) []snapshot.Need) (View, error) {
	s.expire()
	cluster := s.cluster.Again()
	for {
		if err := s.await(ctx); err != nil {
			return View{}, err
		}
		view := s.view(remembered)
		if view.Snapshot == nil {
			return view, nil
		}
		if !s.provide(cluster, view.Snapshot, needs(view.Snapshot)) {
			s.mutex.Lock()
			defer s.mutex.Unlock()
			view.Disruptions = slices.Collect(maps.Values(s.disruptions))
			clear(s.disruptions)
			return view, ctx.Err()
		}
	}
}

// arrival is something that is being read for the first time.
type arrival struct {
	done chan struct{}
	// until is when a diagnosis goes on without it.
	until time.Time
}

func arriving(patience time.Duration) arrival {
	return arrival{make(chan struct{}), time.Now().Add(patience)}
}

func (a arrival) arrived() bool {
	select {
	case <-a.done:
		return true
	default:
		return false
	}
}

// awaited is true while it has not arrived and is not yet late.
func (a arrival) awaited() bool { return !a.arrived() && time.Now().Before(a.until) }

func (s *Source) await(ctx context.Context) error {
	var awaited []arrival
	s.mutex.Lock()
	for _, f := range s.feeds {
		awaited = append(awaited, f.arrival)
	}
	for _, p := range s.pieces {
		awaited = append(awaited, p.arrival)
	}
	s.mutex.Unlock()
	for _, a := range slices.DeleteFunc(awaited, arrival.arrived) {
		select {
		case <-a.done:
		case <-time.After(time.Until(a.until)):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// few is how many namespaces are watched one by one for a kind before all are at once.
const few = 8

// provide starts to read what the snapshot lacks. It is true if there is any such thing.
func (s *Source) provide(cluster *live.Cluster, have *snapshot.Snapshot, needs []snapshot.Need) (started bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.asked = make(map[snapshot.Need]bool, len(needs))
	for _, need := range needs {
		s.asked[snapshot.One(need.Kind, need.Namespace, need.Name)] = true
		if watchable(need) {
			f := s.feedFor(need)
			if f == nil {
				f = s.startFeed(s.listFor(need))
				started = true
			}
			f.used = time.Now()
			// One object may be allowed where the list is not, and a list has no key names.
			if need.Name == "" || f.awaited() {
				continue
			}
		}
		need = need.Request()
		if have.Pending(need) && s.pieces[need] == nil {
			s.startPiece(cluster, need, nil)
			started = true
		}
	}
	return started
}

// watchable is false of leases, which change every few seconds and are seldom asked for,
// and of the autoscaler's status, whose value a watch does not bring.
func watchable(need snapshot.Need) bool {
	return need.Kind.Resource() != nil && need.Kind != snapshot.Leases && need != snapshot.AutoscalerStatus()
}

// feedFor returns the feed that answers a need, or nil.
func (s *Source) feedFor(need snapshot.Need) *feed {
	if wide := s.feeds[snapshot.List(need.Kind, "")]; wide != nil && !wide.forbidden() && (wide.arrived() || wide.awaited()) {
		return wide
	}
	return s.feeds[snapshot.List(need.Kind, need.Namespace)]
}

func (s *Source) listFor(need snapshot.Need) snapshot.Need {
	wide, watched := snapshot.List(need.Kind, ""), 0
	for list := range s.feeds {
		if list.Kind == need.Kind {
			watched++
		}
	}
	if s.namespaces[0] == "" && watched >= few && s.feeds[wide] == nil {
		return wide
	}
	return snapshot.List(need.Kind, need.Namespace)
}

// idle is how long a feed goes on after the rules last asked for it.
const idle = 10 * time.Minute

func (s *Source) expire() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for list, f := range s.feeds {
		// A deleted object that lingers is diagnosed for being there, without being asked for.
		if !f.lasting && time.Since(f.used) > idle && !slices.ContainsFunc(f.objects, deleted) {
			f.stop()
			delete(s.feeds, list)
		}
	}
	s.expirePieces()
}

func deleted(object *snapshot.Kept) bool { return object.GetDeletionTimestamp() != nil }
