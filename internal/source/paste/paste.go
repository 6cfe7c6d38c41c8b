// Package paste reads what people copy out of a terminal: describe output, tables, events, logs and fragments of YAML,
// in any mix and among prose. It makes the same objects as any other source, and says which of their fields the text shows.
// What follows from those is for package infer.
package paste

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/source/audit"
)

// Reader gathers the pieces of any number of texts. Finish joins them.
type Reader struct {
	// Audit gathers the entries of audit logs, which need no joining.
	Audit audit.Log

	// Dump, if set, is offered each block of JSON or YAML with the number of its first line.
	// It is true if it has read the block as a whole dump.
	Dump func(file string, line int, block []byte) bool

	objects []*parsedObject
	// dumpedAt is how many objects came before the last block that Dump took.
	dumpedAt    int
	unsupported []snapshot.Unsupported
	// eventBlocks are runs of events that stand outside any description.
	eventBlocks [][]*event
	logs        []*pastedLog
	listings    []listing
	notFound    []missingObject
	rejections  []*event
	podNames    []podName
	// unread are the lines that may show something stuck, and could not be read.
	unread []Span
	// failures are the commands that did not succeed.
	failures []*failure
	// clock is the latest time that the date command gave.
	clock time.Time
	// order counts the lines of all texts so far.
	order int
}

// Span is a run of lines and what they were read as.
type Span struct {
	File        string
	First, Last int
	// As is empty for lines that were ignored.
	As string
}

// place is where something stands.
type place struct {
	file string
	// line counts within the file, and order across all files.
	line, order int
}

func (p place) String() string {
	if p.file == "" {
		return ""
	}
	return fmt.Sprintf("%s:%d", p.file, p.line)
}

// form is how the text shows an object, from the least detailed.
type form int

const (
	nameOnly form = iota
	tableRow
	describeOutput
	fullObject
)

// parsedObject is one appearance of an object. Its name and namespace are empty if the text does not give them.
type parsedObject struct {
	place
	object  kube.Object
	form    form
	unknown snapshot.Field
	// inCurrentNamespace is true if the command above it asked about the context's own namespace.
	inCurrentNamespace bool
	events             []*event

	// usedBy are the pods that a PVC lists.
	usedBy   []string
	nodePods *snapshot.Users
	// context is the kubeconfig context that the command above it names, if any.
	context string
	// environment holds values that must not reach a report.
	environment []corev1.EnvVar
	// repeated is true of a row whose table has another object under the same name.
	repeated bool
	// readyGuessed is true of a workload whose running pods were counted as ready, and of a pod whose readiness was cut.
	readyGuessed bool
	// health is set for a whole object of a kind that no rule diagnoses.
	health snapshot.Health
	// dumped is true while the object is still a dump's own, and so must not be changed.
	dumped bool
}

// event is an event, or a message that would have been one.
type event struct {
	*corev1.Event
	place
	inCurrentNamespace bool
	// namesObject is true of a row that names its object, as a list of all a namespace's events has.
	namesObject bool
	// messageOnly is true of a message with no row around it, and quoted of one that stands in a sentence.
	messageOnly, quoted bool
	// dumped is the dump's own event, of which this is a copy.
	dumped *corev1.Event
}

func (e *event) container() string {
	if _, name, found := strings.Cut(e.InvolvedObject.FieldPath, "{"); found {
		return strings.TrimSuffix(name, "}")
	}
	return message.Container(e.Message)
}

// eventList returns events as rules see them.
func eventList(events []*event) snapshot.EventList {
	list := make(snapshot.EventList, len(events))
	for i, e := range events {
		list[i] = snapshot.Reconcile(e.Event)
	}
	return list
}

// sortEvents orders events as rules will see them: by time, the undated first, and else as they were printed.
func sortEvents(events []*event) {
	slices.SortStableFunc(events, func(a, b *event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
}

// latest returns the last event that has one of the reasons, or nil.
func latest(events []*event, reasons ...string) *event {
	for _, e := range slices.Backward(events) {
		if slices.Contains(reasons, e.Reason) {
			return e
		}
	}
	return nil
}

// listing records that a table or a command showed the objects of a kind.
type listing struct {
	kind, namespace         string
	all, inCurrentNamespace bool
	coverage                snapshot.Coverage
}

// podName is a pod's name that stands by itself.
type podName struct {
	name string
	place
}

// missingObject is an object that kubectl did not find.
type missingObject struct{ kind, namespace, name string }

// Read reads one text, and says what each of its lines was taken for. It is true if any of them is evidence.
func (r *Reader) Read(ctx context.Context, name, text string) (spans []Span, recognised bool) {
	s := &scanner{Reader: r, file: name, lines: split(ctx, text), command: &command{}}
	s.run(ctx)
	r.order += len(s.lines) + 1
	return s.spans, s.recognised
}

// Options say what is known about the texts from outside them.
type Options struct {
	// Namespace is that of objects whose own is not given.
	Namespace string
	// Now is what ages count back from, if no date in the texts tells.
	Now time.Time
}

// hasPieces is true if the texts had anything to join.
func (r *Reader) hasPieces() bool {
	return len(r.objects)+len(r.eventBlocks)+len(r.logs)+len(r.notFound)+len(r.rejections) > 0
}

// Finish joins the pieces with each other, and with what the builder already has from dumps. It gives up once ctx has ended.
func (r *Reader) Finish(ctx context.Context, builder *snapshot.Builder, options Options) {
	r.reportUnread(builder)
	for _, u := range r.unsupported {
		builder.Unsupported(u)
	}
	r.reportFailures(builder)
	j := newJoiner(r, builder, options)
	if !r.hasPieces() && !builder.HasManifests() {
		// Prose and commands around a dump must not change how it is read.
		builder.TakenAt(r.clock)
		j.emitCoverage()
		return
	}
	steps := []func(){
		j.addDumps, j.nameFromMessages, j.assignNamespaces, j.separateClusters, j.separateRedacted,
		j.mergeNamed, j.attachEvents, j.matchNameless, j.attachRejections, j.alignTimes, j.reportStateless, j.emit,
	}
	for _, step := range steps {
		if ctx.Err() != nil {
			return
		}
		step()
	}
}
