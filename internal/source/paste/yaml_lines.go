package paste

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
)

// joinLines returns the lines as text, indented relative to the first.
func joinLines(lines []line) []byte {
	var b bytes.Buffer
	for _, l := range lines {
		b.WriteString(strings.Repeat(" ", max(0, l.Indent-lines[0].Indent)))
		b.WriteString(l.Text)
		b.WriteByte('\n')
	}
	return b.Bytes()
}

// isFlat is true of YAML that has lost its indentation.
func isFlat(lines []line) bool {
	deeper, opened := 0, 0
	for i, l := range lines[1:] {
		if strings.HasSuffix(lines[i].Text, ":") && !strings.HasPrefix(l.Text, "-") {
			opened++
			if l.Indent > lines[i].Indent {
				deeper++
			}
		}
	}
	return 2*deeper < opened
}

// documents splits a block at "---", and where a second apiVersion or kind shows that this was left out.
func documents(block []line) (all [][]line) {
	isIndented := len(block) > 0 && !isFlat(block)
	start, seen := 0, map[string]bool{}
	for i, l := range block {
		if l.Text == "---" {
			all = append(all, block[start:i])
			start = i + 1
			clear(seen)
			continue
		}
		key, _, _ := strings.Cut(l.Text, ":")
		if l.Indent > block[0].Indent || (key != "apiVersion" && key != "kind") {
			continue
		}
		// Without indentation, an owner's keys look the same, but no metadata follows them.
		beginsObject := key == "apiVersion" && i+2 < len(block) && block[i+2].Text == "metadata:"
		if seen[key] && (isIndented || beginsObject) {
			all = append(all, block[start:i])
			start = i
			clear(seen)
		}
		seen[key] = true
	}
	return append(all, block[start:])
}

// listItems returns the elements of a list, or else the document itself.
func listItems(document []line) (all [][]line) {
	from := slices.IndexFunc(document[:min(3, len(document))], func(l line) bool { return l.Text == "items:" })
	if from < 0 && !strings.HasPrefix(document[0].Text, "- apiVersion:") {
		return [][]line{document}
	}
	rest := document[from+1:]
	for i, l := range rest {
		isOwner := i > 0 && rest[i-1].Text == "ownerReferences:"
		if strings.HasPrefix(l.Text, "- apiVersion:") && l.Indent == rest[0].Indent && !isOwner {
			l.Text = l.Text[2:]
			l.Indent += 2
			all = append(all, nil)
		}
		if n := len(all); n > 0 && l.Text != "kind: List" {
			all[n-1] = append(all[n-1], l)
		}
	}
	return all
}

// jsonToYAML rewrites indented JSON, which may be a fragment or cut short, line by line.
func jsonToYAML(block []line) (lines []line) {
	beginsElement := false
	for i, l := range block {
		m := jsonLine().FindStringSubmatch(l.Text)
		switch {
		case isEllipsis(l.Text):
		case l.Text == "{":
			beginsElement = i > 0
			continue
		case m != nil && (m[2] == "{" || m[2] == "["):
			l.Text = m[1] + ":"
		case m != nil && m[1] == "kind":
			l.Text = "kind: " + strings.Trim(m[2], `"`)
		case m != nil:
			l.Text = m[1] + ": " + m[2]
		case json.Valid([]byte(strings.TrimSuffix(l.Text, ","))):
			l.Text = "- " + strings.TrimSuffix(l.Text, ",")
		default:
			continue
		}
		if beginsElement {
			l.Text = "- " + l.Text
			l.Indent -= 2
			beginsElement = false
		}
		lines = append(lines, l)
	}
	return lines
}
