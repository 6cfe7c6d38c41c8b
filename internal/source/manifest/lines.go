package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// place is where a value stands in its file. Kubernetes' decoders keep no positions, so a second parser
// finds them. It has no say in what a document means: if it fails, only the exact lines are lost.
type place struct {
	// key is nil unless the value is that of a field, and node is nil if the value could not be found.
	key, node *yaml.Node
	// offset is how many lines of the file come before the text that was parsed.
	offset int
}

var jsonEscape = regexp.MustCompile(`\\.`)

// locate returns the place of the top-level value of a text.
func locate(text []byte, offset int) place {
	if bytes.IndexByte(text, '\\') >= 0 && json.Valid(text) {
		// JSON has escapes that the YAML parser refuses.
		text = jsonEscape.ReplaceAll(text, []byte("__"))
	}
	var file yaml.Node
	if yaml.Unmarshal(text, &file) != nil || len(file.Content) == 0 {
		return place{offset: offset}
	}
	return place{node: file.Content[0], offset: offset}
}

func (p place) line() int {
	if node := cmp.Or(p.key, p.node); node != nil {
		return p.offset + node.Line
	}
	return p.offset + 1
}

// children yields the places of a mapping's values, in the order in which they are written.
func (p place) children() iter.Seq[place] {
	return func(yield func(place) bool) {
		if p.node == nil || p.node.Kind != yaml.MappingNode {
			return
		}
		for pair := range slices.Chunk(p.node.Content, 2) {
			if !yield(place{pair[0], pair[1], p.offset}) {
				return
			}
		}
	}
}

// child returns the place of a field or of an index. For one that is not written here, it stays where it is.
func (p place) child(step string) place {
	if p.node != nil && p.node.Alias != nil {
		p.node = p.node.Alias
	}
	isList := p.node != nil && p.node.Kind == yaml.SequenceNode
	if i, err := strconv.ParseUint(step, 10, 32); isList && err == nil && i < uint64(len(p.node.Content)) {
		return place{node: p.node.Content[i], offset: p.offset}
	}
	found := place{key: cmp.Or(p.key, p.node), offset: p.offset}
	// Of a repeated key, the last one counts.
	for child := range p.children() {
		if child.key.Value == step {
			found = child
		}
	}
	return found
}

var pathStep = regexp.MustCompile(`\[[^\]]*\]|[^.\[]+`)

// find returns the place of a path such as spec.ports[0].port.
func (p place) find(path string) place {
	for _, step := range pathStep.FindAllString(path, -1) {
		p = p.child(strings.Trim(step, "[]"))
	}
	return p
}
