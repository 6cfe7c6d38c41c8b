package watch

import (
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/source/live"
)

const (
	// listPatience is how long a diagnosis waits for a feed's first list.
	listPatience = 20 * time.Second
	// watchSpan is short because the server checks a watch's rights only when it begins.
	watchSpan = 30 * time.Second
	// refusedPause is how often a list is made that is refused, or whose watch is.
	refusedPause = 20 * time.Second
	brokenPause  = time.Second
)

// feed is the store of the reflector of one list. It keeps the objects in a snapshot's order, so that making one sorts nothing.
// The source's mutex guards it.
type feed struct {
	arrival
	source *Source
	list   snapshot.Need
	stream *live.Stream
	stop   func()
	retry  chan struct{}

	objects []*snapshot.Kept
	// err is why there are no objects, broke when that began, and unanswered when it last failed for another reason than a refusal.
	err               error
	broke, unanswered time.Time
	// allowed is true if the last list that the server meant to answer was allowed.
	allowed bool
	// used is when the rules last asked for it. A lasting feed goes on regardless.
	used    time.Time
	lasting bool
}

func (s *Source) startFeed(list snapshot.Need) *feed {
	ctx, stop := context.WithCancel(s.ctx)
	f := &feed{
		arrival: arriving(listPatience), source: s, list: list, stream: s.cluster.Stream(list.Kind, list.Namespace),
		stop: stop, retry: make(chan struct{}, 1), used: time.Now(),
	}
	s.feeds[list] = f
	go f.run(ctx)
	return f
}

func (f *feed) forbidden() bool { return apierrors.IsForbidden(f.err) }

// failure is empty if the objects are up to date.
func (f *feed) failure() string {
	if !f.arrived() {
		return stillReading
	}
	return live.Failure(f.err)
}

func (f *feed) run(ctx context.Context) {
	listWatch := listOnly{&cache.ListWatch{ListWithContextFunc: f.listAll, WatchFuncWithContext: f.watch}}
	reflector := cache.NewReflectorWithOptions(listWatch, nil, f, cache.ReflectorOptions{
		Name: f.list.String(), Backoff: &wait.Backoff{Duration: brokenPause / 2, Factor: 2, Jitter: 0.5, Steps: 3, Cap: 2 * brokenPause},
	})
	for backOff := brokenPause; ctx.Err() == nil; {
		began := time.Now()
		err := reflector.ListAndWatchWithContext(ctx)
		if time.Since(began) > watchSpan {
			backOff = brokenPause
		}
		pause := wait.Jitter(backOff, 0.5)
		backOff = min(2*backOff, 8*brokenPause)
		if apierrors.IsForbidden(err) || errors.Is(err, live.ErrNotServed) {
			pause = refusedPause
		}
		select {
		case <-ctx.Done():
		case <-f.retry:
		case <-time.After(pause):
		}
	}
}

// listOnly has the reflector begin with a list, whose pages are slimmed one by one, and not with a streaming watch.
type listOnly struct{ *cache.ListWatch }

func (listOnly) IsWatchListSemanticsUnSupported() bool { return true }

func (f *feed) listAll(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	objects, resourceVersion, err := f.stream.List(ctx)
	if errors.Is(err, live.ErrNotServed) && f.list.Kind != snapshot.Pods {
		// A kind that the server does not serve has no objects.
		return nil, errors.Join(err, f.Replace(nil, ""))
	} else if err != nil {
		return nil, f.fail(err)
	}
	list := &metainternal.List{ListMeta: metav1.ListMeta{ResourceVersion: resourceVersion}, Items: make([]runtime.Object, len(objects))}
	for i, object := range objects {
		list.Items[i] = object
	}
	return list, nil
}

func (f *feed) watch(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
	changes, err := f.stream.Watch(ctx, options.ResourceVersion, watchSpan)
	// With the right to list and none to watch, the lists keep the objects fresh. A watch that has expired is followed by a list too.
	if err == nil || apierrors.IsForbidden(err) || apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
		return changes, err
	}
	f.source.mutex.Lock()
	defer f.source.mutex.Unlock()
	f.unanswered = time.Now()
	// The reflector would go on trying the watch. With a plain error it gives way to a new list, which either
	// brings the objects up to date or shows that the feed is broken.
	return nil, errors.New(live.Failure(err))
}

// errStarting stands for the refusals of a server that has only just come back, and has yet to read its own roles.
var errStarting = errors.New("forbidden, perhaps because the server is still starting")

// fail records a failure, and returns it as it was taken.
func (f *feed) fail(err error) error {
	f.source.mutex.Lock()
	defer f.source.mutex.Unlock()
	if f.err == nil {
		f.broke = time.Now()
	}
	switch {
	case !apierrors.IsForbidden(err):
		f.unanswered = time.Now()
	case f.allowed && time.Since(f.unanswered) < recovery/2:
		err = errStarting
	default:
		f.allowed = false
	}
	f.objects = nil
	f.settle(err)
	return err
}

func (f *feed) settle(err error) {
	before := f.failure()
	f.err = err
	if !f.arrived() {
		close(f.done)
	}
	if f.failure() != before {
		f.source.signal()
	}
}

// Replace takes a list.
func (f *feed) Replace(items []any, _ string) error {
	objects := make([]*snapshot.Kept, len(items))
	for i, item := range items {
		objects[i] = item.(*snapshot.Kept)
	}
	slices.SortFunc(objects, snapshot.Order)
	f.source.mutex.Lock()
	defer f.source.mutex.Unlock()
	for _, old := range f.objects {
		if _, found := slices.BinarySearchFunc(objects, old, snapshot.Order); !found {
			f.source.changed(f.list.Kind, old.Object, nil)
		}
	}
	for _, object := range objects {
		if i, found := slices.BinarySearchFunc(f.objects, object, snapshot.Order); !found {
			f.source.changed(f.list.Kind, nil, object.Object)
		} else if old := f.objects[i]; old.GetResourceVersion() != object.GetResourceVersion() {
			f.source.changed(f.list.Kind, old.Object, object.Object)
		}
	}
	f.objects, f.allowed = objects, true
	f.settle(nil)
	return nil
}

// Add is Update.
func (f *feed) Add(item any) error { return f.Update(item) }

// Update takes the new state of an object.
func (f *feed) Update(item any) error {
	object := item.(*snapshot.Kept)
	f.source.mutex.Lock()
	defer f.source.mutex.Unlock()
	if i, found := slices.BinarySearchFunc(f.objects, object, snapshot.Order); found {
		f.source.changed(f.list.Kind, f.objects[i].Object, object.Object)
		f.objects[i] = object
	} else {
		f.source.changed(f.list.Kind, nil, object.Object)
		f.objects = slices.Insert(f.objects, i, object)
	}
	return nil
}

// Delete takes the last state of an object.
func (f *feed) Delete(item any) error {
	f.source.mutex.Lock()
	defer f.source.mutex.Unlock()
	if i, found := slices.BinarySearchFunc(f.objects, item.(*snapshot.Kept), snapshot.Order); found {
		f.source.changed(f.list.Kind, f.objects[i].Object, nil)
		f.objects = slices.Delete(f.objects, i, i+1)
	}
	return nil
}

// Resync has nothing to do.
func (*feed) Resync() error { return nil }
