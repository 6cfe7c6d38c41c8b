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

// filler reads YAML that no parser would: cut at any line, with its indentation lost, or with values blacked out.
// It puts each key into the nearest open struct that has such a field, and passes over what it cannot place.
type filler struct {
	frames []frame
	// indented is false if indentation tells nothing.
	indented bool
	// scalar is the value being read, which further lines may continue. It is nil if there is none.
	scalar *scalar
	// filled counts the values that were placed.
	filled int
}

// frame is an open struct, map or slice, under a key at that indentation.
type frame struct {
	value  reflect.Value
	indent int
	seen   map[string]bool
}

// aboveFragment is the indentation of what encloses a fragment. No line closes such a frame.
const aboveFragment = -1

// scalar is what follows a key at that indentation.
type scalar struct {
	lines  []string
	indent int
	// store is nil if the key has no place, so that all below it is passed over.
	store func(text string)
}

// fragmentPaths are the paths above the keys with which fragments often begin.
var fragmentPaths = map[string][]string{
	"conditions":                 {"status"},
	"containerStatuses":          {"status"},
	"initContainerStatuses":      {"status"},
	"lastProbeTime":              {"status", "conditions"},
	"lastTransitionTime":         {"status", "conditions"},
	"lastHeartbeatTime":          {"status", "conditions"},
	"lastUpdateTime":             {"status", "conditions"},
	"state":                      {"status", "containerStatuses"},
	"lastState":                  {"status", "containerStatuses"},
	"containerID":                {"status", "containerStatuses"},
	"deletionTimestamp":          {"metadata"},
	"deletionGracePeriodSeconds": {"metadata"},
}

// fill is true if the lines gave the object at least two values, or one if they are known to be of it.
func fill(object kube.Object, lines []line, known bool) bool {
	f := &filler{indented: !isFlat(lines)}
	f.push(reflect.ValueOf(object).Elem(), aboveFragment)
	f.enter(lines[0])
	for _, l := range lines {
		// What grep leaves of an object is in pieces from anywhere in it.
		if known && l.Indent <= lines[0].Indent && f.beginsAnotherPiece(l) {
			f.flush()
			f.frames = f.frames[:1]
			f.enter(l)
		}
		f.read(l)
	}
	f.flush()
	return f.filled >= 2 || (known && f.filled > 0)
}

// beginsAnotherPiece is true of a key that has no place in what is open.
func (f *filler) beginsAnotherPiece(l line) bool {
	if l.Text[0] == '-' || !yamlKey().MatchString(l.Text) || f.scalar.isInQuotes() {
		return false
	}
	key, _, _ := strings.Cut(l.Text, ":")
	return !slices.ContainsFunc(f.frames, func(open frame) bool {
		_, has := fieldOf(open.value, key)
		return has || (open.value.Kind() == reflect.Map && !f.indented)
	})
}

// enter opens what lies above the key with which a fragment begins.
func (f *filler) enter(l line) {
	content, isListItem := strings.CutPrefix(l.Text, "- ")
	key, _, _ := strings.Cut(content, ":")
	path, found := fragmentPaths[key]
	if !found {
		path = pathTo(f.top().value.Type(), key)
	}
	for i, step := range path {
		field, found := fieldOf(f.top().value, step)
		if !found {
			return
		}
		f.push(field, aboveFragment)
		lineOpensElement := isListItem && i == len(path)-1
		if f.top().value.Kind() == reflect.Slice && !lineOpensElement {
			f.openElement(aboveFragment)
		}
	}
}

// pathSteps are the fields through which pathTo searches.
var pathSteps = []string{
	"metadata", "status", "spec", "template", "jobTemplate", "containerStatuses",
	"state", "waiting", "terminated", "containers", "resources", "affinity",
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
		for _, step := range pathSteps {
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

// openElement adds an element to the slice on top, and opens it.
func (f *filler) openElement(indent int) {
	slice := f.top().value
	slice.Set(reflect.Append(slice, reflect.Zero(slice.Type().Elem())))
	f.push(slice.Index(slice.Len()-1), indent)
}

var keyAndValue = pattern(`^["']?([\w./-]+)["']?:(?: +(.*))?$`)

func (f *filler) read(l line) {
	content, isListItem := strings.CutPrefix(l.Text, "- ")
	var key, value string
	if m := keyAndValue().FindStringSubmatch(strings.TrimSpace(content)); m != nil {
		key, value = m[1], m[2]
	}
	if f.continuesScalar(l, key, isListItem) {
		f.scalar.lines = append(f.scalar.lines, l.Text)
		return
	}
	f.flush()
	f.closeFrames(l, isListItem)
	if key == "" {
		if isListItem {
			f.appendString(content)
		}
		return
	}

	at, found := f.frameFor(key, isListItem)
	if !found {
		f.scalar = &scalar{indent: l.Indent}
		return
	}
	f.frames = f.frames[:at+1]
	if isListItem {
		f.openElement(l.Indent)
		l.Indent += len("- ")
	}
	f.set(key, value, l.Indent)
}

func (f *filler) continuesScalar(l line, key string, isListItem bool) bool {
	switch {
	case f.scalar == nil:
		return false
	case f.indented:
		// A list may be indented no further than its key.
		inSkippedList := f.scalar.store == nil && isListItem && l.Indent == f.scalar.indent
		return l.Indent > f.scalar.indent || inSkippedList
	case f.scalar.store == nil || isListItem:
		return false
	case key == "" || f.scalar.isInQuotes():
		return true
	}
	// A long message is folded, and its next line may look like a key.
	const foldedLength = 40
	_, hasPlace := f.frameFor(key, false)
	return !hasPlace && len(f.scalar.lines[0]) > foldedLength
}

// isInQuotes is true of a scalar whose closing quote is yet to come.
func (s *scalar) isInQuotes() bool {
	const maxLines = 50
	if s == nil || s.store == nil || len(s.lines) >= maxLines {
		return false
	}
	first, last := s.lines[0], s.lines[len(s.lines)-1]
	return beginsWithQuote(first) && (len(first) == 1 || !strings.HasSuffix(last, first[:1]))
}

func beginsWithQuote(text string) bool {
	return strings.HasPrefix(text, `"`) || strings.HasPrefix(text, "'")
}

// closeFrames closes what a line's indentation shows to have ended.
func (f *filler) closeFrames(l line, isListItem bool) {
	for f.indented && len(f.frames) > 1 {
		top := f.top()
		isNextItem := l.Indent == top.indent && isListItem && top.value.Kind() == reflect.Slice
		if l.Indent > top.indent || isNextItem {
			return
		}
		f.frames = f.frames[:len(f.frames)-1]
	}
}

func (f *filler) appendString(text string) {
	if slice := f.top().value; isSliceOf(slice, reflect.String) {
		slice.Set(reflect.Append(slice, reflect.ValueOf(strings.Trim(text, `"' `)).Convert(slice.Type().Elem())))
		f.filled++
	}
}

func isSliceOf(value reflect.Value, kind reflect.Kind) bool {
	return value.Kind() == reflect.Slice && value.Type().Elem().Kind() == kind
}

// frameFor returns the frame that a key belongs to. For a list item that is the slice of which the key begins an element.
func (f *filler) frameFor(key string, isListItem bool) (at int, found bool) {
	for i, open := range slices.Backward(f.frames) {
		if f.takes(open, key, isListItem) {
			return i, true
		}
		if f.indented {
			break
		}
	}
	return len(f.frames) - 1, !isListItem && f.top().value.Kind() == reflect.Map
}

func (f *filler) takes(open frame, key string, isListItem bool) bool {
	if !isListItem {
		_, has := fieldOf(open.value, key)
		return has && !open.seen[key]
	}
	if !isSliceOf(open.value, reflect.Struct) {
		return false
	}
	_, has := fieldsOf(open.value.Type().Elem())[key]
	return has || f.indented
}

// set gives the frame on top a key, and either opens its value or begins to read it.
func (f *filler) set(key, value string, indent int) {
	open := f.top().value
	f.top().seen[key] = true
	f.scalar = &scalar{lines: []string{value}, indent: indent}
	switch field, found := fieldOf(open, key); {
	case open.Kind() == reflect.Map:
		f.scalar.store = func(text string) { setMapEntry(open, key, text) }
	case !found:
	case value == "" && composite(field.Type()):
		f.scalar = nil
		f.push(field, indent)
	default:
		f.scalar.store = func(text string) {
			if setScalar(field, text) {
				f.filled++
			}
		}
	}
}

func setMapEntry(m reflect.Value, key, text string) {
	element := reflect.New(m.Type().Elem()).Elem()
	if !setScalar(element, text) {
		return
	}
	if m.IsNil() {
		m.Set(reflect.MakeMap(m.Type()))
	}
	m.SetMapIndex(reflect.ValueOf(key).Convert(m.Type().Key()), element)
}

func (f *filler) flush() {
	if f.scalar != nil && f.scalar.store != nil {
		f.scalar.store(strings.TrimLeft(strings.Join(f.scalar.lines, " "), "|>- "))
	}
	f.scalar = nil
}

var unmarshaler = reflect.TypeFor[json.Unmarshaler]()

// composite is true of a type that YAML writes over several lines.
func composite(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch t.Kind() {
	case reflect.Struct, reflect.Map, reflect.Slice:
		return !reflect.PointerTo(t).Implements(unmarshaler)
	}
	return false
}

// setScalar is false if the text is empty, or no value of that type.
func setScalar(into reflect.Value, text string) bool {
	isString := into.Kind() == reflect.String
	switch {
	case text == "" || text == "null":
		return false
	case isString && !beginsWithQuote(text):
		into.SetString(text)
	case isSafeToDecode([]byte(text)) && yaml.Unmarshal([]byte(text), into.Addr().Interface()) == nil:
	case isString:
		into.SetString(strings.ReplaceAll(strings.Trim(text, `"'`), "''", "'"))
	default:
		return false
	}
	return true
}

func isSafeToDecode(text []byte) bool {
	return len(text) < longestMessage && !limit.Explosive(text) && limit.YAML(text) == nil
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
