package paste

import (
	"bytes"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/source/audit"
)

var (
	yamlStart = pattern(`^(?:- )?"?(?:apiVersion|kind|items|metadata|spec|status|conditions|containerStatuses|initContainerStatuses|` +
		`lastProbeTime|lastTransitionTime|lastHeartbeatTime|lastUpdateTime|lastState|state|containerID|` +
		`deletionTimestamp|deletionGracePeriodSeconds|involvedObject|topologySpreadConstraints)"?:(?: |$)`)
	yamlKey  = pattern(`^(?:- +)?["']?[a-z][\w./-]*["']?:(?: |$)`)
	kyamlKey = pattern(`^(?:apiVersion|kind|metadata): ["{]`)
	kindLine = pattern(`^(?:- )?kind: ["']?(\w+)`)
	jsonLine = pattern(`^"([^"]+)" ?: ?(.*?),?$`)
)

// readStructured reads a block of YAML or JSON.
func (s *scanner) readStructured(l line) string {
	if s.at < s.noYAMLBefore || s.log.hasLines() {
		return ""
	}
	as, end := s.findBlock(l)
	if as == "" {
		return ""
	}
	if as == asJSON && s.readJSONStream(end) {
		return as
	}
	if s.readDump(end) {
		return as
	}
	block := s.lines[s.at:end]
	found, isList := s.objectsIn(block, as == asJSON)
	if len(found) == 0 {
		s.noteFailingFragment(block)
		s.noYAMLBefore = end
		return ""
	}
	s.closeAll()
	for _, parsed := range found {
		s.addStructured(parsed, isList)
	}
	s.endBlock(end, isList)
	return as
}

// findBlock returns the syntax of the block that begins at this line, if one does, and the index after its end.
func (s *scanner) findBlock(l line) (as string, end int) {
	isAskedYAML := s.command.output == "yaml" && s.printed == 0
	switch {
	case l.Text == "{" && kyamlKey().MatchString(s.following().Text):
		return asYAML, s.endOfKYAML()
	case beginsJSON(l.Text):
		return asJSON, s.endOfJSON(s.at)
	case yamlStart().MatchString(l.Text), isAskedYAML && yamlKey().MatchString(l.Text):
		return asYAML, s.endOfYAML()
	}
	return "", 0
}

func beginsJSON(text string) bool {
	switch text[0] {
	case '{':
		return beginsJSONObject(text) || strings.Contains(text, `"involvedObject"`)
	case '[':
		return text == "[" || beginsJSONObject(text[1:])
	case '"':
		return yamlStart().MatchString(text)
	}
	return false
}

func beginsJSONObject(text string) bool {
	return text == "{" || strings.HasPrefix(text, `{"apiVersion"`) || strings.HasPrefix(text, `{"kind"`)
}

// readJSONStream offers the value that ends there and those right after it as one dump, which is how jq prints a list's items.
func (s *scanner) readJSONStream(firstEnd int) bool {
	if s.at < s.noStreamBefore {
		return false
	}
	end := firstEnd
	for end < len(s.lines) && beginsJSONObject(s.lines[end].Text) && !audit.Mentions([]byte(s.lines[end].Text)) {
		end = s.endOfJSON(end)
	}
	s.noStreamBefore = end
	return end > firstEnd && s.readDump(end)
}

// readDump offers the lines up to end to Reader.Dump, and is true if that has taken them.
func (s *scanner) readDump(end int) bool {
	block := s.lines[s.at:end]
	if s.Dump == nil || isFlat(block) || hasEllipsis(block) {
		return false
	}
	content := joinLines(block)
	if !s.Dump(s.file, block[0].First, content) {
		return false
	}
	s.closeAll()
	s.dumpedAt = len(s.objects)
	s.endBlock(end, bytes.Contains(content, []byte("items")))
	return true
}

func (s *scanner) addStructured(parsed *parsedObject, inList bool) {
	if e, isEvent := parsed.object.(*corev1.Event); isEvent {
		s.eventBlocks = append(s.eventBlocks, []*event{fromDump(e, parsed.place)})
		return
	}
	s.see(parsed, s.command)
	if snapshot.IsUnsupported(parsed.object) {
		s.unsupported = append(s.unsupported, snapshot.Unsupported{
			Ref: snapshot.RefOf(parsed.object), SingledOut: !inList, Health: parsed.health,
		})
	}
}

// endBlock moves to a block's last line. A whole list shows all that its command asked for.
func (s *scanner) endBlock(end int, isList bool) {
	for _, kind := range s.command.kinds {
		if isList && s.command.listsAll(kind) {
			s.addListing(kind, s.command, snapshot.Complete)
		}
	}
	s.at = end - 1
}

func hasEllipsis(lines []line) bool {
	return slices.ContainsFunc(lines, func(l line) bool { return isEllipsis(l.Text) })
}

func (s *scanner) endOfKYAML() int {
	for i := s.at + 1; i < len(s.lines); i++ {
		switch l := s.lines[i]; {
		case l.Text == "}" && l.Indent <= s.lines[s.at].Indent:
			return i + 1
		case l.Fence, l.Text == "{" && l.Indent <= s.lines[s.at].Indent:
			return i
		}
	}
	return len(s.lines)
}

func (s *scanner) endOfJSON(start int) int {
	// A fragment that begins with a key has no bracket to close.
	isFragment := s.lines[start].Text[0] == '"'
	depth := 0
	for i := start; i < len(s.lines); i++ {
		l := s.lines[i]
		mayBeJSON := l.Blank() || strings.ContainsAny(l.Text[:1], `{}[]"`) || isEllipsis(l.Text)
		if l.Fence || !mayBeJSON {
			return max(i, start+1)
		}
		depth += openBrackets(l.Text)
		if depth <= 0 && !isFragment {
			return i + 1
		}
	}
	return len(s.lines)
}

// openBrackets returns how many more brackets a line of JSON opens than it closes.
func openBrackets(text string) (depth int) {
	quoted := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{', c == '[':
			depth++
		case c == '}', c == ']':
			depth--
		}
	}
	return depth
}

func (s *scanner) endOfYAML() int {
	base := s.lines[s.at].Indent
	end := s.at + 1
	for i := end; i < len(s.lines); i++ {
		l := s.lines[i]
		isDeeper := l.Indent > base
		// Nothing was passed over since the last line of the block.
		isAdjacent := end == i
		switch {
		case l.Fence, isEventRow(l.Text):
			return end
		case !isDeeper && (parseCommand(l.Text) != nil || parseHeader(l.Text) != nil):
			return end
		case l.Blank(), isEllipsis(l.Text), l.Text[0] == '#', l.Text == "--":
			// These belong to the block only if more of it follows. grep prints the dashes between matches.
		case isDeeper, yamlKey().MatchString(l.Text), l.Text == "---":
			end = i + 1
		case isAdjacent && (strings.HasPrefix(l.Text, "- ") || isFolded(s.lines[i-1], l)):
			end = i + 1
		default:
			return end
		}
	}
	return end
}

// isFolded is true of more of a long message, which looks like anything once its indentation is gone.
func isFolded(previous, l line) bool {
	beginsEntry := yamlKey().MatchString(previous.Text) || strings.HasPrefix(previous.Text, "-")
	inMessage := strings.HasPrefix(previous.Text, "message:") || !beginsEntry
	return inMessage && !isProse(l.Text) && !beginsRecord(l)
}
