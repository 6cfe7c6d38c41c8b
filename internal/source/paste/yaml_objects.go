package paste

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/addon"
	"github.com/whystuck/whystuck/internal/source/dump"
)

// objectsIn reads a block strictly where that works, and else by the fields that its kind has.
func (s *scanner) objectsIn(block []line, isJSON bool) (found []*parsedObject, isList bool) {
	if isJSON {
		content := joinLines(block)
		if objects, isList, err := dump.Parse(content, false); err == nil && len(objects) > 0 {
			return citeEachItem(parsedAll(objects, s.placeOf(block[0]), false), block), isList
		}
		if objects := wrappedObjects(content, maxWrapping); len(objects) > 0 {
			return parsedAll(objects, s.placeOf(block[0]), false), false
		}
		block = jsonToYAML(block)
	}
	for _, document := range documents(block) {
		objects, isWholeList := s.objectsInDocument(document)
		found = append(found, objects...)
		isList = isList || isWholeList
	}
	return found, isList
}

func (s *scanner) objectsInDocument(document []line) (found []*parsedObject, isWholeList bool) {
	cut := hasEllipsis(document)
	document = slices.DeleteFunc(slices.Clone(document), func(l line) bool { return l.Blank() || isEllipsis(l.Text) })
	if len(document) == 0 {
		return nil, false
	}
	if !isFlat(document) {
		if objects, isList, err := dump.Parse(joinLines(document), true); err == nil && len(objects) > 0 {
			return citeEachItem(parsedAll(objects, s.placeOf(document[0]), cut), document), isList && !cut
		}
	}
	for _, item := range listItems(document) {
		object, at := s.parseLeniently(item), s.placeOf(item[0])
		isFromGrep := s.command.narrowed && !yamlStart().MatchString(item[0].Text)
		switch {
		case object == nil:
		case isFromGrep:
			found = append(found, parsedInPart(object, at))
		default:
			found = append(found, parsedAll([]dump.Decoded{dump.Complete(object)}, at, cut)...)
		}
	}
	return found, false
}

// placeOf cites a line of the current block.
func (s *scanner) placeOf(l line) place { return place{s.file, l.First, s.place().order} }

// citeEachItem cites each item of a list by the line of its own metadata.
func citeEachItem(items []*parsedObject, list []line) []*parsedObject {
	is := func(key string, l line) bool {
		name, _, _ := strings.Cut(strings.TrimPrefix(l.Text, "- "), ":")
		return strings.Trim(name, `"`) == key
	}
	var starts []line
	if from := slices.IndexFunc(list, func(l line) bool { return is("items", l) }); from >= 0 {
		for _, l := range list[from:] {
			if is("metadata", l) && (len(starts) == 0 || l.Indent == starts[0].Indent) {
				starts = append(starts, l)
			}
		}
	}
	if len(starts) == len(items) {
		for i, item := range items {
			item.line = starts[i].First
		}
	}
	return items
}

// fragmentKinds tell what a fragment belongs to by a word in it. The first match counts.
var fragmentKinds = []struct{ word, kind string }{
	{"involvedObject:", "Event"},
	{"NamespaceDeletion", "Namespace"},
	{"lastHeartbeatTime", "Node"},
	{"ontainerStatuses", "Pod"},
	{"PodScheduled", "Pod"},
	{"ContainersReady", "Pod"},
	{"qosClass", "Pod"},
	{"Unschedulable", "Pod"},
	{"restartCount", "Pod"},
	{"topologySpreadConstraints:", "Pod"},
	{"waiting:", "Pod"},
	{"terminated:", "Pod"},
	{"reason: Evicted", "Pod"},
	{"Progressing", "Deployment"},
	{"MinimumReplicas", "Deployment"},
	{"ReplicaFailure", "ReplicaSet"},
	{"BackoffLimitExceeded", "Job"},
	{"DeadlineExceeded", "Job"},
}

// parseLeniently returns nil if the lines do not show what kind of object they are of.
func (s *scanner) parseLeniently(lines []line) kube.Object {
	c, body := s.command, string(joinLines(lines))
	kind := cmp.Or(statedKind(lines), s.askedKind(), kindOfFragment(body))
	resource := snapshot.ResourceFor("", kind)
	// Other projects have kinds of the same names as the add-ons', so the command or the group has to agree.
	switch addOn := snapshot.AddOnCalled(kind); {
	case addOn == nil:
	case addOn == c.addOn():
		resource, kind = addOn, c.kind()
	case strings.Contains(body, "apiVersion: "+addOn.Group+"/"):
		resource = addOn
	}
	if resource == nil {
		return nil
	}
	object := resource.Blank()
	if !fill(object, lines, c.nameOf(kind) != "") {
		return nil
	}
	object.SetName(cmp.Or(object.GetName(), c.nameOf(kind)))
	if !resource.Namespaced {
		object.SetNamespace("")
	}
	return object
}

// statedKind returns the object's own kind. An owner has one too, but further down and indented.
func statedKind(lines []line) string {
	isIndented := !isFlat(lines)
	for i, l := range lines {
		m := kindLine().FindStringSubmatch(l.Text)
		isOwn := i < 3 || (isIndented && l.Indent == lines[0].Indent)
		if m != nil && (isOwn || m[1] == "Event") {
			return m[1]
		}
	}
	return ""
}

// askedKind returns the kind that the command asks for, if YAML or JSON at this place is its output.
func (s *scanner) askedKind() string {
	c := s.command
	isOutput := s.printed == 0 || c.output == "yaml" || c.output == "json"
	if c.verb == "get" && isOutput {
		return c.kind()
	}
	return ""
}

func kindOfFragment(body string) string {
	for _, known := range fragmentKinds {
		if strings.Contains(body, known.word) {
			return known.kind
		}
	}
	return ""
}

func parsedAll(objects []dump.Decoded, at place, cut bool) (all []*parsedObject) {
	for _, d := range objects {
		s := parsedInFull(d.Object, d.Provenance, at)
		s.health = d.Health
		if cut {
			s.unknown |= snapshot.Spec
		}
		all = append(all, s)
	}
	return all
}

// parsedInFull wraps an object that was read from YAML or JSON. What it lacks shows how much of it was left out.
func parsedInFull(object kube.Object, from snapshot.Provenance, at place) *parsedObject {
	s := &parsedObject{object: object, form: fullObject, unknown: from.Unknown, place: at}
	var spec *corev1.PodSpec
	if w, ok := kube.WorkloadOf(object); ok {
		spec = &w.Template.Spec
	}
	if pod, ok := object.(*corev1.Pod); ok {
		spec = &pod.Spec
		if !hasAnyStatus(pod) {
			s.unknown |= snapshot.Status | snapshot.Conditions
		}
	}
	// A whole pool has requirements, so this is a piece of one, which may lack any label.
	if pool, ok := object.(*addon.NodePool); ok && len(pool.Spec.Template.Spec.Requirements) == 0 {
		s.unknown |= snapshot.Spec
	}
	if spec == nil {
		return s
	}
	if len(spec.Containers) == 0 {
		s.unknown |= snapshot.Spec | snapshot.ContainerSpecs | snapshot.PodVolumes | snapshot.Tolerations
		spec.SchedulerName = ""
	}
	for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
		s.environment = append(s.environment, c.Env...)
	}
	if pod, ok := object.(*corev1.Pod); ok {
		completeStatus(s, pod)
	}
	return s
}

// fromDump puts an event's times and count where a table's would be, whichever API wrote it.
func fromDump(e *corev1.Event, at place) *event {
	reconciled := snapshot.Reconcile(e)
	e.FirstTimestamp.Time = reconciled.First
	e.LastTimestamp.Time = reconciled.Last
	e.Count = reconciled.Count
	e.Series = nil
	e.EventTime = metav1.MicroTime{}
	e.Namespace = cmp.Or(e.InvolvedObject.Namespace, e.Namespace)
	return &event{Event: e, place: at, namesObject: true}
}

// maxWrapping is how many levels of other JSON may be around an object.
const maxWrapping = 3

// wrappedObjects finds the objects that a log service or a script has put inside JSON of its own.
func wrappedObjects(body []byte, depth int) (found []dump.Decoded) {
	var fields map[string]json.RawMessage
	var list []json.RawMessage
	switch {
	case json.Unmarshal(body, &fields) == nil && fields["involvedObject"] != nil:
		if e := (&corev1.Event{}); json.Unmarshal(body, e) == nil {
			return []dump.Decoded{{Object: e}}
		}
	case fields["apiVersion"] != nil:
		found, _, _ = dump.Parse(body, false)
	case depth > 0:
		_ = json.Unmarshal(body, &list)
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			list = append(list, fields[key])
		}
		for _, inner := range list {
			found = append(found, wrappedObjects(inner, depth-1)...)
		}
	}
	return found
}
