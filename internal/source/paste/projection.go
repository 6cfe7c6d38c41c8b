package paste

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/source/dump"
	"github.com/whystuck/whystuck/internal/text/phrase"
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

// setPath puts a value, as JSON, YAML or plain text, at a path in an object. It is false if there is no such field.
func setPath(object kube.Object, path, value string) bool {
	// The way to a field that has no value must not be made either: an empty waiting state would say that a container waits.
	if value == "" {
		return false
	}
	at := reflect.ValueOf(object).Elem()
	steps := pathStep().FindAllString(path, 12)
	for i, step := range steps {
		at = settable(at)
		switch field, found := fieldOf(at, step); {
		case found:
			at = field
		case at.Kind() == reflect.Slice && strings.HasPrefix(step, "[?"):
			if at, found = filtered(at, step); !found {
				return false
			}
		case at.Kind() == reflect.Slice && step[0] == '[':
			index, _ := strconv.Atoi(strings.Trim(step, "[]"))
			if index = min(max(index, 0), at.Len()); index == at.Len() {
				at.Set(reflect.Append(at, reflect.Zero(at.Type().Elem())))
			}
			at = at.Index(index)
		case at.Kind() == reflect.Map && i == len(steps)-1:
			return setScalar(at, "{"+strconv.Quote(strings.ReplaceAll(step, `\`, ""))+": "+strconv.Quote(value)+"}")
		default:
			return false
		}
	}
	// Go prints a list of words as [a b].
	if at.Type() == reflect.TypeFor[[]string]() && !strings.ContainsAny(value, `",`+"\n") && !strings.HasPrefix(value, "- ") {
		value = "[" + strings.Join(strings.Fields(strings.Trim(value, "[]")), ",") + "]"
	}
	return len(steps) > 0 && setScalar(at, fromGoMaps(value))
}

var equalityFilter = pattern(`^\[\?\(@\.(\w+) *== *\\?["']([^"'\\]+)\\?["']\)\]$`)

// filtered returns the element that a step such as [?(@.type=="Ready")] picks from a list, and adds it if need be.
func filtered(list reflect.Value, step string) (reflect.Value, bool) {
	m := equalityFilter().FindStringSubmatch(step)
	if m == nil {
		return list, false
	}
	added := reflect.New(list.Type().Elem()).Elem()
	key, found := fieldOf(added, m[1])
	if !found || key.Kind() != reflect.String {
		return list, false
	}
	for i := range list.Len() {
		if have, _ := fieldOf(list.Index(i), m[1]); have.String() == m[2] {
			return list.Index(i), true
		}
	}
	key.SetString(m[2])
	list.Set(reflect.Append(list, added))
	return list.Index(list.Len() - 1), true
}

var (
	goMaps = pattern(`^\[?map\[[^][]*\](?: map\[[^][]*\])*\]?$`)
	goMap  = pattern(`map\[([^][]*)\]`)
)

// fromGoMaps rewrites as YAML a flat map, or a list of them, that Go has printed: [map[key:a value:b]].
func fromGoMaps(value string) string {
	if !goMaps().MatchString(value) {
		return value
	}
	var all []string
	for _, m := range goMap().FindAllStringSubmatch(value, -1) {
		var pairs []string
		for pair := range strings.FieldsSeq(m[1]) {
			key, text, found := strings.Cut(pair, ":")
			if !found {
				// A value has spaces in it, and nothing tells where it ends.
				return value
			}
			pairs = append(pairs, strconv.Quote(key)+": "+strconv.Quote(text))
		}
		all = append(all, "{"+strings.Join(pairs, ", ")+"}")
	}
	if value[0] == '[' {
		return "[" + strings.Join(all, ", ") + "]"
	}
	return all[0]
}

// settable follows a pointer, making what it points to if need be.
func settable(value reflect.Value) reflect.Value {
	if value.Kind() != reflect.Pointer {
		return value
	}
	if value.IsNil() {
		value.Set(reflect.New(value.Type().Elem()))
	}
	return value.Elem()
}

// blank returns an empty object of the kind that the command is about, or nil.
func (c *command) blank() kube.Object {
	resource := cmp.Or(snapshot.ResourceFor("", c.kind()), c.addOn())
	if resource == nil || c.verb != "get" {
		return nil
	}
	object := resource.Blank()
	object.SetName(c.nameOf(""))
	return object
}

// partial makes a sighting of an object of which only some fields were printed.
func partial(object kube.Object, at place) *parsedObject {
	s := &parsedObject{object: object, form: nameOnly, unknown: snapshot.Everything, place: at}
	if len(object.GetLabels()) > 0 {
		s.show(snapshot.Labels)
	}
	switch o := object.(type) {
	case *corev1.Pod:
		if len(o.Status.Conditions)+len(o.Status.ContainerStatuses)+len(o.Status.InitContainerStatuses) > 0 || o.Status.Phase != "" {
			s.form, s.unknown = describeOutput, s.unknown&^snapshot.Status
			for i := range o.Status.ContainerStatuses {
				// Whether it is ready was most likely not asked for.
				c := &o.Status.ContainerStatuses[i]
				c.Ready = c.Ready || (c.State.Waiting == nil && c.State.Terminated == nil && o.Status.Phase == corev1.PodRunning)
			}
			completeStatus(s, o)
			untold := len(o.Status.Conditions) == 0 || (o.Status.Phase == corev1.PodRunning && kube.PodCondition(o, corev1.PodReady).Status == "")
			if len(o.Status.ContainerStatuses)+len(o.Status.InitContainerStatuses) == 0 && untold && !kube.PodFinished(o) {
				s.form, s.unknown = tableRow, s.unknown|snapshot.Status
			}
		}
	case *appsv1.Deployment, *appsv1.ReplicaSet, *batchv1.Job, *corev1.Namespace:
		if reflect.ValueOf(o).Elem().FieldByName("Status").FieldByName("Conditions").Len() > 0 {
			s.form, s.unknown = describeOutput, s.unknown&^snapshot.Status
		}
	case *corev1.PersistentVolumeClaim:
		if s.form = tableRow; o.Status.Phase != "" {
			s.show(snapshot.Status)
		}
	case *corev1.Node:
		if len(o.Spec.Taints) > 0 {
			s.show(snapshot.Taints)
		}
		if s.form = tableRow; len(o.Status.Conditions) > 0 {
			s.show(snapshot.Status | snapshot.Conditions)
		}
	}
	return s
}

// readProjection reads the output of a command that printed one or a few fields of one object.
func (s *scanner) readProjection(l line) string {
	c := s.command
	object := c.blank()
	if len(c.projection) == 0 || s.printed > 0 || object == nil || object.GetName() == "" || strings.HasPrefix(c.output, "custom-columns") || isProse(l.Text[:min(len(l.Text), 40)]) {
		return ""
	}
	end := s.at + 1
	switch {
	case l.Text == "{" || l.Text == "[":
		end = s.endOfJSON(s.at)
	case yamlKey().MatchString(l.Text) || strings.HasPrefix(l.Text, "- "):
		end = s.endOfYAML()
	}
	value, filled := strings.TrimSpace(string(joinLines(s.lines[s.at:end]))), false
	var chosen map[string]json.RawMessage
	_ = json.Unmarshal([]byte(value), &chosen)
	for _, key := range slices.Sorted(maps.Keys(c.projection)) {
		if key == "" {
			filled = setPath(object, c.projection[key], value) || filled
		} else {
			filled = setPath(object, c.projection[key], string(chosen[key])) || filled
		}
	}
	if !filled {
		return ""
	}
	s.see(partial(object, s.place()), c)
	s.at = end - 1
	return asFields
}

// readCustomColumnsRow reads a row whose columns the command has defined. It is false if that does not tell what they hold.
func (s *scanner) readCustomColumnsRow(l line) bool {
	object, row := s.command.blank(), splitAtGaps(s.table.columns, l.Text)
	if row == nil && !l.Stamp.IsZero() {
		// A time in the first column has been taken for that of a CI log.
		row = splitAtGaps(s.table.columns, l.Stamp.Format(time.RFC3339)+"  "+l.Text)
	}
	if object == nil || row == nil || !slices.ContainsFunc(s.table.columns, func(c string) bool { return s.command.projection[c] != "" }) {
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
	s.see(partial(object, s.place()), s.command)
	return true
}

// chosenEvent takes an event of which only some fields were printed, if its reason and its message are among them.
func (s *scanner) chosenEvent(e *corev1.Event) bool {
	if e.Reason == "" || e.Message == "" {
		return false
	}
	about := &e.InvolvedObject
	if about.Kind = phrase.Or(about.Kind, message.InvolvedKind(e.Reason)); about.Kind == "" && message.PodNamed(about.Name) != "" {
		about.Kind = "Pod"
	}
	read := fromDump(e, s.place())
	read.namesObject = about.Name != ""
	s.addEvent(read)
	return true
}

// wrapped finds the objects that a log service or a script has put inside JSON of its own.
func wrapped(body []byte, depth int) (found []dump.Decoded) {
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
			found = append(found, wrapped(inner, depth-1)...)
		}
	}
	return found
}
