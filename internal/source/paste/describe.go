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

func (f fields) get(key string) string {
	if found := f[key]; found != nil && found.value != "<none>" && found.value != "<unset>" && found.value != "<nil>" {
		return found.value
	}
	return ""
}

func (f fields) has(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return f[key] != nil })
}

func (f fields) isCut(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return f[key] != nil && f[key].cut })
}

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
	entries [][2]string
}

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
	key, value, ok = strings.Cut(text, ":")
	if !ok || len(key) > 70 || key == "" || (value != "" && value[0] != ' ') {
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
	if text[0] < 'A' || text[0] > 'Z' {
		return false
	}
	key, _, isField := cutField(text)
	return (isField && c.verb == "describe" && isKnownKey(key)) || openers().MatchString(text)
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
	if d.names[name]++; d.names[name] > 1 {
		name = numberedName(cmp.Or(name, snapshot.Unnamed), d.names[name])
	}
	d.containers = append(d.containers, &describedContainer{name: name, init: d.section == inInitContainers, fields: fields{}, states: map[string]fields{}})
	d.open, d.state = nil, nil
}

// inside is true if the line is part of the user's own text, by its indentation.
func (d *description) inside(l line) bool {
	// grep leaves deeper fields under a pod's message, which kubectl would continue at its value's column.
	if key, _, isField := cutField(l.Text); d.openKey == "Message" && d.indent == d.baseIndent && isField && l.Indent < d.indent+len("Message:") && key[0] >= 'A' && key[0] <= 'Z' {
		return false
	}
	return d.open != nil && opaque[d.openKey] && l.Indent > d.indent
}

// ends is true if the line begins the description of another object.
func (d *description) ends(l line) bool {
	key, _, _ := cutField(l.Text)
	switch {
	case d.inside(l):
		return false
	case key == "Name":
		return d.section != inSkipped && !d.wantsName(l)
	case d.section == inEvents:
		return key == "Events" || (isKnownKey(key) && openers().MatchString(l.Text))
	}
	return key == "Containers" && d.top.has(key)
}

// wantsName is true where a Name is that of something within the object.
func (d *description) wantsName(l line) bool {
	if l.Indent > d.baseIndent && len(d.top) > 0 {
		return true
	}
	if n := len(d.volumes); d.section == inVolumes && n > 0 {
		entries := d.volumes[n-1].entries
		return len(entries) == 1 && strings.HasPrefix(entries[0][1], "ConfigMap")
	}
	return d.openKey == "DataSource" || d.openKey == quotaKey && len(d.open.more) == 0
}

// take reads a line, with the next as a hint. It is false if the line is not part of the description.
func (d *description) take(l, next line) bool {
	key, value, isField := cutField(l.Text)
	form := continuations[d.openKey]
	switch {
	case isUnderline(l.Text):
		return true
	case d.section == inEvents:
		return false
	case d.inside(l), d.open != nil && form != nil && form().MatchString(l.Text) && !isKnownKey(key) && !d.beginsPart(key, value, next):
		d.open.more = append(d.open.more, l.Text)
		return true
	case d.unkeyed(l):
		return true
	case isField && d.beginsPart(key, value, next):
		if d.section == inVolumes {
			d.volumes, d.open = append(d.volumes, &describedVolume{name: key}), nil
		} else {
			d.addContainer(key)
		}
		return true
	case isField && d.keyed(l, key, value):
		return true
	case d.open != nil && (d.openKey == "Command" || d.openKey == "Args" || d.openKey == "Message") && l.Indent == d.indent && !isProse(l.Text):
		d.open.more = append(d.open.more, l.Text)
		return true
	}
	return isField && !strings.Contains(key, "  ") && (l.Indent > d.baseIndent || len(strings.Fields(key)) <= 4 && key[0] >= 'A' && key[0] <= 'Z' && len(value) < 60)
}

// beginsPart is true of the line that names a container or a volume.
func (d *description) beginsPart(key, value string, next line) bool {
	if value != "" || (!containerName().MatchString(key) && !redactedWord().MatchString(key)) || isKnownKey(key) {
		return false
	}
	following, _, _ := cutField(next.Text)
	if d.section == inVolumes {
		return following == "Type" || next.Text == "<unknown>"
	}
	listing := d.section == inContainers || d.section == inInitContainers
	return following == "Container ID" || following == "Image" || (listing && (containerKeys[following] && following != "Mounts" || d.open == nil))
}

// unkeyed begins one of the tables that have no key.
func (d *description) unkeyed(l line) bool {
	var key string
	switch {
	case l.Text == limitsKey, strings.HasPrefix(l.Text, "Type ") && limitLine().MatchString(l.Text):
		key = limitsKey
	case l.Text == quotaKey, strings.HasPrefix(l.Text, "Resource ") && quotaLine().MatchString(l.Text):
		key = quotaKey
	case l.Text == "Data":
		key = "Data"
	default:
		return l.Text == "No resource quota." || l.Text == "No LimitRange resource." || l.Text == "BinaryData"
	}
	d.top.put(key, "")
	d.section, d.open, d.openKey, d.indent = inTop, d.top[key], key, l.Indent
	return true
}

func (d *description) keyed(l line, key, value string) bool {
	inContainer := d.section == inContainers || d.section == inInitContainers
	var added *field
	switch {
	case sectionKeys[key]:
		added = d.beginSection(key, value)
	case d.section == inSkipped:
		return true
	case d.section == inVolumes && len(d.volumes) > 0:
		volume := d.volumes[len(d.volumes)-1]
		volume.entries = append(volume.entries, [2]string{key, value})
		return true
	case d.state != nil && stateKeys[key]:
		added = d.state.put(key, value)
	case containerKeys[key] && (inContainer || !d.top.has("Type", "Selector", "Resources", "Provisioner") || key == "State"):
		// A second of a key that each container has once belongs to the next, whose name was cut.
		if !inContainer || d.container().has(key) {
			d.addContainer("")
		}
		if added, d.state = d.container().put(key, value), nil; key == "State" || key == "Last State" {
			d.state = fields{}
			d.container().states[key] = d.state
		}
	case d.openKey == quotaKey && key == "Name":
		d.open.more = append(d.open.more, l.Text)
		return true
	case d.section == inTemplate && objectKeys[key]:
		added = d.template.put(key, value)
	case objectKeys[key] || containerKeys[key]:
		added = d.top.put(key, value)
	default:
		d.open, d.openKey = nil, ""
		return false
	}
	d.open, d.openKey, d.indent = added, key, l.Indent
	return true
}

func (d *description) beginSection(key, value string) *field {
	d.state = nil
	sections := map[string]section{
		"Pod Template": inTemplate, "Init Containers": inInitContainers, "Containers": inContainers, "Volumes": inVolumes,
		"Ephemeral Containers": inSkipped, "Volume Claims": inSkipped, "Events": inEvents,
	}
	d.section = sections[key]
	return d.top.put(key, value)
}
