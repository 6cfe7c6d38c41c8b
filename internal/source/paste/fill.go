package paste

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/yaml"

	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/limit"
)

// filler reads YAML that no parser would: cut at any line, with its indentation
// lost, or with values blacked out. It puts each key into the nearest open
// struct that has such a field, and passes over what it cannot place.
type filler struct {
	frames []frame
	// indented is false if indentation tells nothing.
	indented bool
	// pending is the scalar being read, which further lines may continue.
	pending     []string
	pendingInto func(text string)
	skipDeeper  int
	filled      int
}

// frame is an open struct, map or slice, under a key at that indentation.
type frame struct {
	value  reflect.Value
	indent int
	seen   map[string]bool
}

// roots are the paths above the keys with which fragments begin.
var roots = map[string]string{
	"conditions": "status", "containerStatuses": "status", "initContainerStatuses": "status",
	"lastProbeTime": "status conditions", "lastTransitionTime": "status conditions", "lastHeartbeatTime": "status conditions", "lastUpdateTime": "status conditions",
	"state": "status containerStatuses", "lastState": "status containerStatuses", "containerID": "status containerStatuses",
	"deletionTimestamp": "metadata", "deletionGracePeriodSeconds": "metadata",
}

// fill is true if the lines gave the object at least two values, or one if they are known to be of it.
func fill(object kube.Object, lines []line, known bool) bool {
	f := &filler{indented: !isFlat(lines), skipDeeper: -1}
	f.push(reflect.ValueOf(object).Elem(), -9)
	f.enter(lines[0])
	for _, l := range lines {
		// What grep leaves of an object is in pieces from anywhere in it.
		key, _, _ := strings.Cut(l.Text, ":")
		if known && l.Indent <= lines[0].Indent && yamlKey().MatchString(l.Text) && l.Text[0] != '-' && f.pendingIsWhole() && !f.open(key) {
			f.flush()
			f.frames = f.frames[:1]
			f.enter(l)
		}
		f.line(l)
	}
	f.flush()
	return f.filled >= 2 || (known && f.filled > 0)
}

func (f *filler) pendingIsWhole() bool { return f.pendingInto == nil || !f.unclosed() }

// open is true if any open struct has such a field, or a map is open that may.
func (f *filler) open(key string) bool {
	return slices.ContainsFunc(f.frames, func(open frame) bool {
		_, has := fieldOf(open.value, key)
		return has || (open.value.Kind() == reflect.Map && !f.indented)
	})
}

// enter opens what lies above the key with which a fragment begins.
func (f *filler) enter(l line) {
	key, _, _ := strings.Cut(strings.TrimPrefix(l.Text, "- "), ":")
	path := strings.Fields(roots[key])
	if len(path) == 0 {
		path = pathTo(f.top().value.Type(), key)
	}
	for i, step := range path {
		field, found := fieldOf(f.top().value, step)
		if !found {
			return
		}
		if f.push(field, -5); f.top().value.Kind() == reflect.Slice && (i < len(path)-1 || !strings.HasPrefix(l.Text, "- ")) {
			f.element(-3)
		}
	}
}

// pathTo returns the shortest way to a struct that has such a field, through metadata, status and spec.
func pathTo(root reflect.Type, key string) []string {
	type way struct {
		at    reflect.Type
		steps []string
	}
	for queue := []way{{at: root}}; len(queue) > 0 && len(queue[0].steps) < 5; queue = queue[1:] {
		at := queue[0].at
		for at.Kind() == reflect.Pointer || at.Kind() == reflect.Slice {
			at = at.Elem()
		}
		if at.Kind() != reflect.Struct {
			continue
		}
		if _, has := fieldsOf(at)[key]; has {
			return queue[0].steps
		}
		for _, step := range []string{"metadata", "status", "spec", "template", "jobTemplate", "containerStatuses", "state", "waiting", "terminated", "containers", "resources", "affinity"} {
			if index, has := fieldsOf(at)[step]; has {
				queue = append(queue, way{at.FieldByIndex(index).Type, append(slices.Clone(queue[0].steps), step)})
			}
		}
	}
	return nil
}

func (f *filler) top() *frame { return &f.frames[len(f.frames)-1] }

func (f *filler) push(value reflect.Value, indent int) {
	f.frames = append(f.frames, frame{value: settable(value), indent: indent, seen: map[string]bool{}})
}

// element adds an element to the slice on top, and opens it.
func (f *filler) element(indent int) {
	slice := f.top().value
	slice.Set(reflect.Append(slice, reflect.Zero(slice.Type().Elem())))
	f.push(slice.Index(slice.Len()-1), indent)
}

var keyAndValue = pattern(`^["']?([\w./-]+)["']?:(?: +(.*))?$`)

func (f *filler) line(l line) {
	content, dash := strings.CutPrefix(l.Text, "- ")
	m := keyAndValue().FindStringSubmatch(strings.TrimSpace(content))
	if f.indented && f.skipDeeper >= 0 && (l.Indent > f.skipDeeper || (dash && l.Indent == f.skipDeeper && f.pendingInto == nil)) {
		f.pending = append(f.pending, l.Text)
		return
	}
	if !f.indented && f.pendingInto != nil && !dash && (m == nil || f.unclosed() || f.holder(m[1], false) < 0 && len(f.pending[0]) > 40) {
		f.pending = append(f.pending, l.Text)
		return
	}
	f.flush()
	for f.indented && len(f.frames) > 1 && (l.Indent < f.top().indent || (l.Indent == f.top().indent && (!dash || f.top().value.Kind() != reflect.Slice))) {
		f.frames = f.frames[:len(f.frames)-1]
	}
	if m == nil {
		if slice := f.top().value; dash && slice.Kind() == reflect.Slice && slice.Type().Elem().Kind() == reflect.String {
			f.filled++
			slice.Set(reflect.Append(slice, reflect.ValueOf(strings.Trim(content, `"' `)).Convert(slice.Type().Elem())))
		}
		return
	}
	at := f.holder(m[1], dash)
	if at < 0 {
		f.skipDeeper = l.Indent
		return
	}
	if f.frames = f.frames[:at+1]; dash {
		f.element(l.Indent)
		l.Indent += 2
	}
	f.set(m[1], m[2], l.Indent)
}

// unclosed is true inside a quoted scalar.
func (f *filler) unclosed() bool {
	first, last := f.pending[0], f.pending[len(f.pending)-1]
	return len(f.pending) < 50 && first != "" && strings.ContainsRune(`"'`, rune(first[0])) && (!strings.HasSuffix(last, first[:1]) || len(first) == 1)
}

// holder returns the frame that a key belongs to, or -1. With a dash it is the slice of which the key begins an element.
func (f *filler) holder(key string, dash bool) int {
	inMap := -1
	for i, open := range slices.Backward(f.frames) {
		switch kind := open.value.Kind(); {
		case dash && kind == reflect.Slice && open.value.Type().Elem().Kind() == reflect.Struct:
			if _, has := fieldsOf(open.value.Type().Elem())[key]; has || f.indented {
				return i
			}
		case !dash && kind == reflect.Struct:
			if _, has := fieldsOf(open.value.Type())[key]; has && !open.seen[key] {
				return i
			}
		case !dash && kind == reflect.Map && i == len(f.frames)-1:
			inMap = i
		}
		if f.indented {
			break
		}
	}
	return inMap
}

func (f *filler) set(key, value string, indent int) {
	open := f.top()
	open.seen[key] = true
	f.skipDeeper = indent
	if container := open.value; container.Kind() == reflect.Map {
		f.pending, f.pendingInto = []string{value}, func(text string) {
			if element := reflect.New(container.Type().Elem()).Elem(); setScalar(element, text) {
				if container.IsNil() {
					container.Set(reflect.MakeMap(container.Type()))
				}
				container.SetMapIndex(reflect.ValueOf(key).Convert(container.Type().Key()), element)
			}
		}
		return
	}
	field, found := fieldOf(open.value, key)
	switch {
	case !found:
	case value == "" && composite(field.Type()):
		f.skipDeeper = -1
		f.push(field, indent)
	default:
		f.pending, f.pendingInto = []string{value}, func(text string) {
			if setScalar(field, text) {
				f.filled++
			}
		}
	}
}

func (f *filler) flush() {
	if f.pendingInto != nil {
		f.pendingInto(strings.TrimLeft(strings.Join(f.pending, " "), "|>- "))
	}
	f.pending, f.pendingInto, f.skipDeeper = nil, nil, -1
}

var unmarshaler = reflect.TypeFor[json.Unmarshaler]()

func composite(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return !reflect.PointerTo(t).Implements(unmarshaler) && (t.Kind() == reflect.Struct || t.Kind() == reflect.Map || t.Kind() == reflect.Slice)
}

func setScalar(into reflect.Value, text string) bool {
	if text == "" || text == "null" {
		return false
	}
	if into.Kind() == reflect.String && !strings.ContainsRune(`"'`, rune(text[0])) {
		into.SetString(text)
		return true
	}
	if len(text) < longestMessage && !limit.Explosive([]byte(text)) && limit.YAML([]byte(text)) == nil && yaml.Unmarshal([]byte(text), into.Addr().Interface()) == nil {
		return true
	}
	if into.Kind() == reflect.String {
		into.SetString(strings.ReplaceAll(strings.Trim(text, `"'`), "''", "'"))
	}
	return into.Kind() == reflect.String
}

var fieldsByType sync.Map

// fieldsOf returns the index of each of a struct's fields by its JSON name.
func fieldsOf(t reflect.Type) map[string][]int {
	if known, found := fieldsByType.Load(t); found {
		return known.(map[string][]int)
	}
	byName := map[string][]int{}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name != "" || !field.Anonymous || field.Type.Kind() != reflect.Struct {
			byName[name] = field.Index
			continue
		}
		for inner, index := range fieldsOf(field.Type) {
			byName[inner] = slices.Concat(field.Index, index)
		}
	}
	fieldsByType.Store(t, byName)
	return byName
}

func fieldOf(value reflect.Value, key string) (reflect.Value, bool) {
	if value.Kind() != reflect.Struct {
		return value, false
	}
	index, found := fieldsOf(value.Type())[key]
	if !found {
		return value, false
	}
	return value.FieldByIndex(index), true
}
