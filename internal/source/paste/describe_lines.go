package paste

import "strings"

// This file sorts the lines of a description into its fields. described*.go make objects of those.

// inside is true if the line is part of the user's own text, by its indentation.
func (d *description) inside(l line) bool {
	if d.open == nil || !freeTextKeys[d.openKey] || l.Indent <= d.indent {
		return false
	}
	// grep leaves deeper fields under a pod's message, which kubectl would continue at its value's column.
	underPodMessage := d.openKey == "Message" && d.indent == d.baseIndent
	isOtherField := isCapitalized(keyOf(l.Text)) && l.Indent < d.indent+len("Message:")
	return !underPodMessage || !isOtherField
}

// ends is true if the line begins the description of another object.
func (d *description) ends(l line) bool {
	key := keyOf(l.Text)
	switch {
	case d.inside(l):
		return false
	case key == "Name":
		return d.section != inSkipped && !d.isInnerName(l)
	case d.section == inEvents:
		return key == "Events" || (isKnownKey(key) && openers().MatchString(l.Text))
	}
	return key == "Containers" && d.top.has(key)
}

// isInnerName is true where a Name is that of something within the object.
func (d *description) isInnerName(l line) bool {
	if l.Indent > d.baseIndent && len(d.top) > 0 {
		return true
	}
	if v := d.currentVolume(); v != nil {
		return len(v.entries) == 1 && strings.HasPrefix(v.entries[0].value, "ConfigMap")
	}
	beginsQuota := d.openKey == quotaKey && d.open != nil && len(d.open.more) == 0
	return d.openKey == "DataSource" || beginsQuota
}

// take reads a line, with the next as a hint. It is false if the line is not part of the description.
func (d *description) take(l, next line) bool {
	if isUnderline(l.Text) {
		return true
	}
	if d.section == inEvents {
		return false
	}
	key, value, isField := cutField(l.Text)
	namesPart := isField && value == "" && d.namesPart(key, next)
	if d.inside(l) || (d.fitsOpenField(l.Text) && !isKnownKey(key) && !namesPart) {
		d.continueField(l)
		return true
	}
	if d.beginTable(l) {
		return true
	}
	if namesPart {
		d.beginPart(key)
		return true
	}
	if isField && d.takeField(l, key, value) {
		return true
	}
	if d.isUnindentedText(l) {
		d.continueField(l)
		return true
	}
	return isField && d.mayBeUnknownField(l, key, value)
}

func (d *description) fitsOpenField(text string) bool {
	form := continuations[d.openKey]
	return d.open != nil && form != nil && form().MatchString(text)
}

func (d *description) continueField(l line) { d.open.more = append(d.open.more, l.Text) }

func (d *description) openField(f *field, key string, l line) {
	d.open = f
	d.openKey = key
	d.indent = l.Indent
}

// isUnindentedText is true of more of a command or a message, in a text that has lost its indentation.
func (d *description) isUnindentedText(l line) bool {
	takesAnyText := d.openKey == "Command" || d.openKey == "Args" || d.openKey == "Message"
	return d.open != nil && takesAnyText && l.Indent == d.indent && !isProse(l.Text)
}

// mayBeUnknownField is true of a field that no rule reads, as against a sentence with a colon in it.
func (d *description) mayBeUnknownField(l line, key, value string) bool {
	if strings.Contains(key, "  ") {
		return false
	}
	isShort := len(strings.Fields(key)) <= 4 && len(value) < 60
	return l.Indent > d.baseIndent || (isShort && isCapitalized(key))
}

// namesPart is true of a key with no value that is the name of a container or a volume.
func (d *description) namesPart(key string, next line) bool {
	isName := containerName().MatchString(key) || redactedWord().MatchString(key)
	if !isName || isKnownKey(key) {
		return false
	}
	nextKey := keyOf(next.Text)
	switch {
	case d.section == inVolumes:
		return nextKey == "Type" || next.Text == "<unknown>"
	case nextKey == "Container ID", nextKey == "Image":
		return true
	case !d.inContainerList():
		return false
	}
	// Mounts follows a last variable with an empty value, too.
	return d.open == nil || (containerKeys[nextKey] && nextKey != "Mounts")
}

func (d *description) beginPart(name string) {
	if d.section != inVolumes {
		d.addContainer(name)
		return
	}
	d.volumes = append(d.volumes, &describedVolume{name: name})
	d.open = nil
}

// beginTable begins one of the tables that have no key, or passes over the line that says there is none.
func (d *description) beginTable(l line) bool {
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
	d.section = inTop
	d.top.put(key, "")
	d.openField(d.top[key], key, l)
	return true
}

// sectionsByKey are the sectionKeys that do not lead back to the object's own keys.
var sectionsByKey = map[string]section{
	"Pod Template":         inTemplate,
	"Init Containers":      inInitContainers,
	"Containers":           inContainers,
	"Ephemeral Containers": inSkipped,
	"Volumes":              inVolumes,
	"Volume Claims":        inSkipped,
	"Events":               inEvents,
}

// takeField files a field under the innermost part that can have its key. It is false for a key that is not known.
func (d *description) takeField(l line, key, value string) bool {
	switch volume := d.currentVolume(); {
	case sectionKeys[key]:
		d.section = sectionsByKey[key]
		d.state = nil
		d.openField(d.top.put(key, value), key, l)
	case d.section == inSkipped:
	case volume != nil:
		volume.entries = append(volume.entries, keyValue{key, value})
	case d.state != nil && stateKeys[key]:
		d.openField(d.state.put(key, value), key, l)
	case d.isContainerKey(key):
		d.openField(d.putInContainer(key, value), key, l)
	case d.openKey == quotaKey && key == "Name":
		d.continueField(l)
	case d.section == inTemplate && objectKeys[key]:
		d.openField(d.template.put(key, value), key, l)
	case objectKeys[key], containerKeys[key]:
		d.openField(d.top.put(key, value), key, l)
	default:
		d.open = nil
		d.openKey = ""
		return false
	}
	return true
}

// isContainerKey allows for a piece that begins inside a container. A Service has a Port too, and a pod its own Limits.
func (d *description) isContainerKey(key string) bool {
	if !containerKeys[key] {
		return false
	}
	return d.inContainerList() || key == "State" || !d.top.has("Type", "Selector", "Resources", "Provisioner")
}

func (d *description) putInContainer(key, value string) *field {
	// A second of a key that each container has once belongs to the next, whose name was cut.
	if !d.inContainerList() || d.container().has(key) {
		d.addContainer("")
	}
	c := d.container()
	d.state = nil
	if key == "State" || key == "Last State" {
		d.state = fields{}
		c.states[key] = d.state
	}
	return c.put(key, value)
}
