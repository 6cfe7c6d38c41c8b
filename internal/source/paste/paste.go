// Package paste reads what people copy out of a terminal: describe output,
// tables, events, logs and fragments of YAML, in any mix and among prose. It
// makes the same objects as any other source, marking what the text did not
// show, and leaves every judgement to the rules.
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

	// Dump, if set, is offered each block of JSON or YAML with the number of its first line. It is true if it has read that as a whole dump.
	Dump func(file string, line int, block []byte) bool

	objects []*parsedObject
	// dumpedAt is how many sightings came before the last block that Dump took.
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

// form is how an object appears, from the least telling.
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

	// usedBy are the pods that a claim lists.
	usedBy   []string
	nodePods *nodePods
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
	// knownStage keeps the result of stage, which is asked for often.
	knownStage *stage
}

func (e *event) container() string {
	if _, name, found := strings.Cut(e.InvolvedObject.FieldPath, "{"); found {
		return strings.TrimSuffix(name, "}")
	}
	return message.Container(e.Message)
}

// sameContainer is false only if two events are plainly about different containers.
func (e *event) sameContainer(other *event) bool {
	a, b := e.container(), other.container()
	if a != "" && b != "" {
		return a == b
	}
	a, b = message.Pull(e.Message).Image, message.Pull(other.Message).Image
	return a == "" || b == "" || message.SameImage(a, b)
}

// recently is how old an event may be and still tell the present.
const recently = 10 * time.Minute

func (e *event) current() bool {
	return !relative(e.LastTimestamp.Time) || present.Sub(e.LastTimestamp.Time) <= recently
}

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
	onlyEvents := builder.Count(snapshot.Pods) == 0 && builder.Count(snapshot.Events) > 0
	for _, u := range r.unsupported {
		builder.Unsupported(u)
	}
	j := &joining{Reader: r, Options: options, builder: builder, byName: map[identity]*record{}, byKind: map[string][]*record{}}
	if !r.hasPieces() && !onlyEvents && !builder.HasManifests() {
		// Prose and commands around a dump must not change how it is read.
		builder.TakenAt(r.clock)
		j.emitCoverage()
		return
	}
	if !runSteps(ctx, j.takeDumps, j.settleNamespaces, j.separateRedacted, j.mergeNamed, j.adopt) {
		return
	}
	moment := j.align()
	if runSteps(ctx, j.inferOwners, j.settleWorkloads, j.settlePods, j.reportStateless, j.settleNodes, j.settleAddOns) {
		j.emit(moment)
	}
}

// runSteps is false if ctx ends before the steps do.
func runSteps(ctx context.Context, steps ...func()) bool {
	for _, step := range steps {
		if ctx.Err() == nil {
			step()
		}
	}
	return ctx.Err() == nil
}
