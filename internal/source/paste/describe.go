package paste

import (
	"cmp"
	"slices"
	"strings"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// field is a key of `kubectl describe` with its value, and the lines below it that continue that.
type field struct {
	value string
	more  []string
	// cut is true if lines were left out below it.
	cut bool
}

// lines returns the value and its continuations, without "<none>".
func (f *field) lines() []string {
	if f == nil {
		return nil
	}
	return slices.DeleteFunc(append([]string{f.value}, f.more...), func(text string) bool { return text == "" || text == "<none>" })
}

// matches returns the groups of each of the field's lines that the expression matches.
func (f *field) matches(expression lazyRegexp) (all [][]string) {
	for _, text := range f.lines() {
		if m := expression().FindStringSubmatch(text); m != nil {
			all = append(all, m)
		}
	}
	return all
}

// fields are the keys of one level. The first of a name counts.
type fields map[string]*field

// get returns the key's value, or nothing if that is missing or a word for "none".
func (f fields) get(key string) string {
	if f[key] == nil {
		return ""
	}
	switch value := f[key].value; value {
	case "<none>", "<unset>", "<nil>":
		return ""
	default:
		return value
	}
}

// has is true if any of the keys is there.
func (f fields) has(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return f[key] != nil })
}

func (f fields) isCut(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return f[key] != nil && f[key].cut })
}

// isWhole is true if the key is there, and no lines were left out below it.
func (f fields) isWhole(key string) bool { return f.has(key) && !f.isCut(key) }

func (f fields) put(key, value string) *field {
	added := &field{value: value}
	if f[key] == nil {
		f[key] = added
	}
	return added
}

type describedContainer struct {
	name string
	init bool
	fields
	// states holds what stands under State and Last State.
	states map[string]fields
}

type describedVolume struct {
	name string
	// entries keeps the order and the repeats that a readProjection volume has.
	entries []keyValue
}

type keyValue struct{ key, value string }

// description is the output of `kubectl describe` for one object, whole or in
// part. It is read by its keys, with indentation only as a hint, since that is often lost.
type description struct {
	place
	command *command
	// top are the object's own keys, and template those of its pod template.
	top, template fields
	containers    []*describedContainer
	// names counts the containers by their names, which may be one placeholder, or be cut.
	names   map[string]int
	volumes []*describedVolume
	events  []*event
	// addOn is set if the object is an add-on's, which is read whole.
	addOn kube.Object
	// cut is true if lines were left out.
	cut bool

	section section
	// state is the container state being read, and open the field that further lines may continue, at indent.
	state      fields
	open       *field
	openKey    string
	indent     int
	baseIndent int
}

type section int

const (
	inTop section = iota
	inTemplate
	inInitContainers
	inContainers
	inVolumes
	// inSkipped is a part that no rule reads, and whose keys would pass for the object's own.
	inSkipped
	inEvents
)

// cutField splits "Key:  value".
func cutField(text string) (key, value string, ok bool) {
	key, value, found := strings.Cut(text, ":")
	isKey := found && key != "" && len(key) <= 70
	if !isKey || (value != "" && value[0] != ' ') {
		return "", "", false
	}
	return key, strings.TrimSpace(value), true
}

// keyOf returns the key of a field, or nothing if the line is no field.
func keyOf(text string) string {
	key, _, _ := cutField(text)
	return key
}

var openers = pattern(`^(?:Name: +(?:[a-z0-9][\w.:*-]*|` + redactedText + `)|(?:Init )?Containers:|` +
	`Events:(?: +<none>)?|Pod Template:|Allocat(?:able|ed resources):|Non-terminated Pods:.*|Controlled By: +\w+/\S+|` +
	`(?:Last )?State: +(?:Waiting|Running|Terminated)|Status: +(?:Pending|Running|Failed|Succeeded|Terminating.*)|` +
	`Reason: +Evicted|Node-Selectors: +\S+|Taints: +\S+|Tolerations: +\S+.*|QoS Class: +\w+|` +
	`Replicas: +\d+ (?:desired|current).*|Pods Statuses: .*|Conditions:|` +
	`Container ID:.*|Restart Count: +\d+|Resource +Used +Hard|Type +Resource +Min .*)$`)

// opens is true of a line with which a description, or a piece of one, can begin.
func opens(text string, c *command) bool {
	if !isCapitalized(text) {
		return false
	}
	return (c.verb == "describe" && isKnownKey(keyOf(text))) || openers().MatchString(text)
}

func newDescription(at place, first line, c *command) *description {
	return &description{place: at, command: c, top: fields{}, template: fields{}, names: map[string]int{}, baseIndent: first.Indent}
}

// markCut notes that lines were left out at the place that has been reached.
func (d *description) markCut() {
	d.cut = true
	switch {
	case d.section == inVolumes:
		d.top["Volumes"].cut = true
	case d.open != nil:
		d.open.cut = true
	}
}

func (d *description) container() *describedContainer {
	if len(d.containers) == 0 {
		d.addContainer("")
	}
	return d.containers[len(d.containers)-1]
}

func (d *description) addContainer(name string) {
	if d.section != inInitContainers {
		d.section = inContainers
	}
	// A status is matched to its container by name.
	d.names[name]++
	if d.names[name] > 1 {
		name = numberedName(cmp.Or(name, snapshot.Unnamed), d.names[name])
	}
	d.containers = append(d.containers, &describedContainer{
		name: name, init: d.section == inInitContainers, fields: fields{}, states: map[string]fields{},
	})
	d.open = nil
	d.state = nil
}

func (d *description) inContainerList() bool {
	return d.section == inContainers || d.section == inInitContainers
}

// currentVolume returns nil outside the list of volumes, and before the first.
func (d *description) currentVolume() *describedVolume {
	if d.section != inVolumes || len(d.volumes) == 0 {
		return nil
	}
	return d.volumes[len(d.volumes)-1]
}
