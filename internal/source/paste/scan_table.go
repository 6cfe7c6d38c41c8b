package paste

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/podstate"
)

// table is a table whose header has been read.
type table struct {
	*layout
	// header is the line as it was printed, whose titles show where cells begin.
	header string
	kind   string
	// listing is the table's index in Reader.listings, or noListing.
	listing int
	// created has the age of each object so far, and interrupted is true once lines were left out or blank.
	created     map[identity]time.Time
	interrupted bool
}

const noListing = -1

// usuallyListedWhole are the kinds of which a table with no command above it is seldom a selection.
var usuallyListedWhole = setOf("Node, StorageClass, PersistentVolume")

func (s *scanner) readHeader(l line) string {
	columns := parseHeader(l.Text)
	if columns == nil {
		return ""
	}
	s.closeAll()
	t := &table{layout: s.layoutOf(columns), header: l.Text, listing: noListing}
	t.kind = s.kindOfTable(t.layout)
	c := s.command
	// A command for several kinds prints several tables.
	isOutput := s.printed == 0 || len(c.kinds) > 1
	if c.listsAll(t.kind) && isOutput {
		t.listing = s.addListing(t.kind, c, snapshot.Complete)
	} else if usuallyListedWhole[t.kind] && !slices.Contains(c.kinds, t.kind) {
		t.listing = s.addListing(t.kind, c, snapshot.Listed)
	}
	s.table = t
	return asTableOf(t.kind)
}

func (s *scanner) layoutOf(columns []string) *layout {
	if s.layouts == nil {
		s.layouts = map[string]*layout{}
	}
	key := strings.Join(columns, "\t")
	if s.layouts[key] == nil {
		s.layouts[key] = newLayout(columns)
	}
	return s.layouts[key]
}

// kindOfTable goes by the columns, unless the command right above knows better.
func (s *scanner) kindOfTable(l *layout) string {
	asked := s.command.kind()
	isOutput := s.command.verb == "get" && asked != "" && s.printed == 0
	// A custom resource may have any columns, and a ReplicationController has those of a ReplicaSet.
	columnsMislead := l.kind == "" || isAsTyped(asked) || asked == "ReplicationController"
	if isOutput && columnsMislead {
		return asked
	}
	if slices.Equal(l.columns, []string{"NAME", "READY", "AGE"}) {
		return "StatefulSet"
	}
	return l.kind
}

func asTableOf(kind string) string {
	if resource := snapshot.ResourceFor("", kind); resource != nil {
		return "a table of " + string(resource.Kind)
	}
	return "a table"
}

func (s *scanner) interruptTable() {
	if s.table != nil {
		s.table.interrupted = true
	}
}

func (s *scanner) readRow(l line) string {
	t := s.table
	if t == nil {
		return ""
	}
	if s.readCustomColumnsRow(l) {
		return asTableOf(t.kind)
	}
	if s.addOnRow(l) {
		s.noteFailingAddOnRow(l)
		return asTableOf(t.kind)
	}
	isPod := t.kind == "Pod" && podCells().MatchString(l.Text)
	isUnsupported := !isPod && s.noteUnsupportedRow(l)
	// Another tool's table may carry a component's message.
	if !isBuiltIn(t.kind) || (t.kind == "Event" && s.command.verb == "") {
		if as := s.readMessage(l); as != "" {
			return as
		}
	}

	row := t.split(l.Text)
	if row == nil && isUnsupported {
		return asTableOf(t.kind)
	}
	if row == nil && (t.kind == "" || isBuiltIn(t.kind)) {
		row = t.splitEdited(l.Text)
	}
	// A table with few columns, or none of a known form, would take any short sentence for a row.
	mayBeSentence := s.afterBlank() && (t.layout.kind == "" || isProse(l.Text))
	if row == nil || mayBeSentence {
		return ""
	}
	if t.kind == "Event" {
		return s.readEventCells(l, row)
	}
	s.addRow(t.kind, row)
	return asTableOf(t.kind)
}

func (s *scanner) readHeadlessRow(l line) string {
	kind, row := parseHeadlessRow(l.Text)
	if row == nil {
		kind, row = parseNamedRow(l.Text, s.kindOfHeadlessOutput(), s.command.allNamespaces)
	}
	if row == nil {
		kind, row = "Pod", parseLoosePodRow(l.Text)
	}
	if row == nil {
		return ""
	}
	s.closeAll()
	if s.printed == 0 && s.command.listsAll(kind) {
		s.addListing(kind, s.command, snapshot.Listed)
	}
	s.addRow(kind, row)
	return asTableOf(kind)
}

// isHeadlessOutput is true below `kubectl get` if no header has come, and nothing but rows.
func (s *scanner) isHeadlessOutput() bool {
	c := s.command
	followsOutput := s.lastReadAs() == asCommand || s.lastReadAs() == asTableOf(c.kind())
	return c.verb == "get" && !c.mentioned && s.table == nil && followsOutput
}

func (s *scanner) kindOfHeadlessOutput() string {
	if !s.isHeadlessOutput() {
		return ""
	}
	return s.command.kind()
}

func (s *scanner) addRow(tableKind string, row cells) {
	kind, name := identifyRow(tableKind, row)
	if kind == "Pod" && row.hasConditionStatus() {
		return
	}
	parsed := objectFromRow(kind, name, row)
	if parsed == nil {
		return
	}
	c, object := s.command, parsed.object
	if object.GetLabels() == nil && slices.Contains(c.kinds, kind) {
		object.SetLabels(c.selectedLabels())
	}
	// A watch shows a pod's last moments and then simply stops mentioning it.
	if pod, isPod := object.(*corev1.Pod); isPod && c.watching && isStopping(pod) {
		pod.DeletionTimestamp = nil
		pod.Status.Phase = corev1.PodSucceeded
	}
	parsed.place = s.place()
	parsed.repeated = s.table != nil && s.table.repeats(object, c)
	// A pod's or a node's state is in its row, but an object of another kind is looked up by name.
	if kind != "Pod" && kind != "Node" && isRedacted(object.GetName()) {
		s.markCut()
	}
	s.see(parsed, c)
}

func isStopping(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil && !kube.PodReady(pod) }

// identifyRow returns the kind and the name of a row's object. A name such as pod/web outranks the table's kind.
func identifyRow(kind string, row cells) (string, string) {
	name := row["NAME"]
	if prefix, bare, qualified := strings.Cut(name, "/"); qualified && objectName().MatchString(prefix) {
		kind, name = kindCalled(prefix), bare
		if prefix == "endpoints" {
			kind = "Endpoints"
		}
	}
	return cmp.Or(kind, kindByStatus(row)), cmp.Or(name, row["POD"])
}

func kindByStatus(row cells) string {
	status := row["STATUS"]
	switch {
	// Another tool lists objects of several kinds, and STATUS is its own verdict on them.
	case row["KIND"] != "" && row["KIND"] != "Pod":
		return ""
	case status == "Active", status == "Terminating" && row["NODE"] == "":
		return "Namespace"
	case podstate.IsStatus(status + row["PHASE"]):
		return "Pod"
	}
	return ""
}
