package clean

import (
	"slices"
	"strings"
)

var (
	fenceLine = Pattern("^(?:```+|~~~+)[\\w+-]* *$|" + `^\{(?:code|noformat)(?::[^}]*)?\}$|^</?(?:pre|code)>(?:</?(?:pre|code)>)?$`)
	anyTag    = Pattern(`</?(?:pre|code|details|summary|p|div|span|b|strong|em|blockquote)(?: [^<>]*)?>`)
	// blockTag is a tag at the edge of a line that holds a block of output.
	blockTag    = Pattern(`^(?:</?(?:pre|code|details|summary|blockquote)(?: [^<>]*)?>)+|(?:</(?:pre|code|details|blockquote)>)+$`)
	emphasisTag = Pattern(`</?(?:b|strong|em)>`)
	htmlStart   = Pattern(`^ *(?:<(?:pre|code)[^<>]*>)*<(?:p|div|span)[ >]|<span (?:class|style)=`)

	markdownEscapes = strings.NewReplacer(`\<`, "<", `\>`, ">", `\_`, "_", `\[`, "[", `\]`, "]")
	openAngles      = []string{"<none", "<unknown", "<unset", "<nil", "<invalid", "<pod"}
)

func isFence(raw string) bool {
	text := strings.TrimSpace(raw)
	return len(text) < 40 && strings.ContainsAny(text, "`~{<") && fenceLine().MatchString(text)
}

func beginsHTML(raw string) bool { return strings.Contains(raw, "<") && htmlStart().MatchString(raw) }

// endsInOpenAngle is true of a line that was wrapped just before the end of a "<none>", so that the next only seems to be quoted.
func endsInOpenAngle(text string) bool {
	return slices.ContainsFunc(openAngles, func(cell string) bool { return strings.HasSuffix(text, cell) })
}

// withoutQuoteMarks removes the marks of a quoted reply.
func withoutQuoteMarks(raw string) string {
	const maxIndent = 3
	for indentOf(raw) <= maxIndent {
		rest, quoted := strings.CutPrefix(strings.TrimLeft(raw, " "), ">")
		if !quoted {
			break
		}
		raw = strings.TrimPrefix(rest, " ")
	}
	return raw
}

// withoutTags removes the tags of a web page. In other text, a tag inside a line is a part of some message unless it is emphasis.
func withoutTags(raw string, isHTML bool) string {
	if !strings.Contains(raw, "<") {
		return raw
	}
	if isHTML || raw[indentOf(raw)] == '<' {
		return anyTag().ReplaceAllString(raw, "")
	}
	return emphasisTag().ReplaceAllString(blockTag().ReplaceAllString(raw, ""), "")
}

// withoutMarkdown removes emphasis, and the backticks of a code span that takes up the line or runs over several.
func withoutMarkdown(raw string) string {
	if strings.Count(raw, "**") >= 2 && !strings.Contains(raw, "***") {
		raw = strings.ReplaceAll(raw, "**", "")
	}
	if containsAny(raw, `\<`, `\_`) {
		raw = markdownEscapes.Replace(raw)
	}
	text := strings.TrimSpace(raw)
	inner := strings.Trim(text, "`")
	if inner == text {
		return raw
	}
	if hasSpansOfItsOwn := strings.Contains(inner, "`") && strings.Count(text, "`")%2 == 0; hasSpansOfItsOwn {
		return raw
	}
	return raw[:indentOf(raw)] + inner
}

// withoutOuterMarks removes only the marks that are around the whole of a line.
func withoutOuterMarks(text string) string {
	text = blockTag().ReplaceAllString(text, "")
	for _, mark := range []string{"```", "`", "**"} {
		inner, opened := strings.CutPrefix(text, mark)
		inner, closed := strings.CutSuffix(inner, mark)
		if (opened || closed) && !strings.Contains(inner, mark[:1]) {
			return inner
		}
	}
	return text
}
