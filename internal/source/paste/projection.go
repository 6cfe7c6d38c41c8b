package paste

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
)

// projection says from where in an object a command took what it prints: by
// jsonpath, jq, yq or custom columns. The empty key stands for the whole output.
type projection map[string]string

const fieldPath = `(?:\.(?:[\w/-]|\\\.)+|\.?\[[^\]]*\])+`

var (
	jsonPath     = pattern(`jsonpath(?:-as-json)?=\W{0,2}\{(` + fieldPath + `)\}(?:\{"\\n"\})?['"]?(?: |;|$)`)
	jqPath       = pattern(`\| *[jy]q +(?:-\w +|e +)*['"]?(` + fieldPath + `)?(?: *\| *)?(\{.*\})?['"]?$`)
	jqPair       = pattern(`(\w+): *(` + fieldPath + `)`)
	customColumn = pattern(`([\w-]+):['"]?\{?\.?(\w+` + fieldPath + `|\w+)`)
	pathStep     = pattern(`(?:[\w/-]|\\\.)+|\[[^\]]*\]`)
)

func parseProjection(text string) projection {
	p := projection{}
	if _, columns, found := strings.Cut(text, "custom-columns"); found {
		for _, m := range customColumn().FindAllStringSubmatch(columns, 24) {
			p[m[1]] = m[2]
		}
	} else if m := jsonPath().FindStringSubmatch(text); m != nil {
		p[""] = m[1]
	} else if m := jqPath().FindStringSubmatch(text); m != nil {
		for _, pair := range jqPair().FindAllStringSubmatch(m[2], 24) {
			p[pair[1]] = m[1] + pair[2]
		}
		if m[1] != "" {
			p[""] = m[1]
		}
	}
	return p
}

// fill puts each part of the output where it was taken from. It is false if no part has a place in the object.
func (p projection) fill(object kube.Object, output []byte) (filled bool) {
	parts := map[string]json.RawMessage{}
	if json.Unmarshal(output, &parts) != nil || parts == nil {
		parts = map[string]json.RawMessage{}
	}
	parts[""] = output
	for _, key := range slices.Sorted(maps.Keys(p)) {
		if setPath(object, p[key], string(parts[key])) {
			filled = true
		}
	}
	return filled
}

// emptyObject returns an empty object of the kind that the command is about, or nil.
func (c *command) emptyObject() kube.Object {
	resource := cmp.Or(snapshot.ResourceFor("", c.kind()), c.addOn())
	if resource == nil || c.verb != "get" {
		return nil
	}
	object := resource.Blank()
	object.SetName(c.nameOf(""))
	return object
}

// parsedInPart wraps an object of which only some fields were printed.
func parsedInPart(object kube.Object, at place) *parsedObject {
	s := &parsedObject{object: object, form: nameOnly, unknown: snapshot.Everything, place: at}
	s.showIf(len(object.GetLabels()) > 0, snapshot.Labels)
	conditions := 0
	switch o := object.(type) {
	case *corev1.Pod:
		podInPart(s, o)
	case *corev1.PersistentVolumeClaim:
		s.form = tableRow
		s.showIf(o.Status.Phase != "", snapshot.Status)
	case *corev1.Node:
		s.form = tableRow
		s.showIf(len(o.Spec.Taints) > 0, snapshot.Taints)
		s.showIf(len(o.Status.Conditions) > 0, snapshot.Status|snapshot.Conditions)
	case *appsv1.Deployment:
		conditions = len(o.Status.Conditions)
	case *appsv1.ReplicaSet:
		conditions = len(o.Status.Conditions)
	case *batchv1.Job:
		conditions = len(o.Status.Conditions)
	case *corev1.Namespace:
		conditions = len(o.Status.Conditions)
	}
	if conditions > 0 {
		s.form = describeOutput
		s.show(snapshot.Status)
	}
	return s
}

func podInPart(s *parsedObject, pod *corev1.Pod) {
	if !hasAnyStatus(pod) {
		return
	}
	s.form = describeOutput
	s.show(snapshot.Status)
	for i := range pod.Status.ContainerStatuses {
		// Whether it is ready was most likely not asked for.
		c := &pod.Status.ContainerStatuses[i]
		if pod.Status.Phase == corev1.PodRunning && c.State.Waiting == nil && c.State.Terminated == nil {
			c.Ready = true
		}
	}
	completeStatus(s, pod)
	if hasContainerStatuses(pod) || kube.PodFinished(pod) {
		return
	}
	lacksReadiness := pod.Status.Phase == corev1.PodRunning && lacksCondition(pod, corev1.PodReady)
	if len(pod.Status.Conditions) == 0 || lacksReadiness {
		s.form = tableRow
		s.unknown |= snapshot.Status
	}
}

// readProjection reads the output of a command that printed one or a few fields of one object.
func (s *scanner) readProjection(l line) string {
	c := s.command
	if len(c.projection) == 0 || s.printed > 0 || strings.HasPrefix(c.output, "custom-columns") {
		return ""
	}
	object := c.emptyObject()
	if object == nil || object.GetName() == "" || isProse(head(l.Text, 40)) {
		return ""
	}
	end := s.at + 1
	switch {
	case l.Text == "{" || l.Text == "[":
		end = s.endOfJSON(s.at)
	case yamlKey().MatchString(l.Text) || strings.HasPrefix(l.Text, "- "):
		end = s.endOfYAML()
	}
	if !c.projection.fill(object, bytes.TrimSpace(joinLines(s.lines[s.at:end]))) {
		return ""
	}
	s.see(parsedInPart(object, s.place()), c)
	s.at = end - 1
	return asFields
}

// readCustomColumnsRow reads a row whose columns the command has defined. It is false if that does not tell what they hold.
func (s *scanner) readCustomColumnsRow(l line) bool {
	isDefined := func(column string) bool { return s.command.projection[column] != "" }
	if !slices.ContainsFunc(s.table.columns, isDefined) {
		return false
	}
	object := s.command.emptyObject()
	row := splitAtGaps(s.table.columns, l.Text)
	if row == nil && !l.Stamp.IsZero() {
		// A time in the first column has been taken for that of a CI log.
		row = splitAtGaps(s.table.columns, l.Stamp.Format(time.RFC3339)+"  "+l.Text)
	}
	if object == nil || row == nil {
		return false
	}
	for _, column := range s.table.columns {
		setPath(object, s.command.projection[column], row[column])
	}
	if e, isEvent := object.(*corev1.Event); isEvent {
		return s.chosenEvent(e)
	}
	if !isName(object.GetName()) {
		return false
	}
	s.see(parsedInPart(object, s.place()), s.command)
	return true
}

// chosenEvent takes an event of which only some fields were printed, if its reason and its message are among them.
func (s *scanner) chosenEvent(e *corev1.Event) bool {
	if e.Reason == "" || e.Message == "" {
		return false
	}
	about := &e.InvolvedObject
	about.Kind = cmp.Or(about.Kind, message.InvolvedKind(e.Reason))
	if about.Kind == "" && message.PodNamed(about.Name) != "" {
		about.Kind = "Pod"
	}
	read := fromDump(e, s.place())
	read.namesObject = about.Name != ""
	s.addEvent(read)
	return true
}
