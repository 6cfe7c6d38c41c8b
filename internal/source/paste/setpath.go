package paste

import (
	"reflect"
	"strconv"
	"strings"

	"github.com/whystuck/whystuck/internal/kube"
)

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
			at, found = filtered(at, step)
			if !found {
				return false
			}
		case at.Kind() == reflect.Slice && step[0] == '[':
			index, _ := strconv.Atoi(strings.Trim(step, "[]"))
			index = min(max(index, 0), at.Len())
			if index == at.Len() {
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
