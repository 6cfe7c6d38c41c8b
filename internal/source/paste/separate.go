package paste

import (
	"bytes"
	"encoding/json"
	"strings"
	"time"
	"unicode"
)

// The first group of each expression is where a line began.
var (
	logStart = pattern("(?:^|[\\s`])" + `(\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d\S* +\[?(?:INFO|WARN|ERROR|DEBUG|FATAL|TRACE)|` +
		`[A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d \S+ [\w.-]+\[\d+\]: (?:[IWEF]\d{4} )?|` +
		`[IWEF]\d{4} \d\d:\d\d:\d\d\.\d{6} |\{"level":|time="\d{4}-)`)
	eventStart            = pattern(`\s((?:Normal|Warning) +[A-Z][A-Za-z]+ +(?:<unknown>|\d+[smhd])\S* )`)
	podRowStart           = pattern(`(?:^|\s)([a-z0-9][a-z0-9.-]* +\d+/\d+ +[A-Z])`)
	namespacedPodRowStart = pattern(`(?:^|\s)([a-z0-9-]+ +[a-z0-9][a-z0-9.-]* +\d+/\d+ +[A-Z])`)
	podHeader             = pattern(`((?:NAMESPACE +)?NAME +READY +STATUS +RESTARTS +AGE +)`)
	jsonListStart         = pattern(`\s(\[?\{ ?"(?:apiVersion|kind)": ?"[\w/.]+", ?"(?:items|kind|apiVersion)")`)
)

// separate splits the lines into which several have been run together.
func separate(lines []line) []line {
	separated := make([]line, 0, len(lines))
	for _, l := range lines {
		starts := lostLineStarts(l.Text)
		if len(starts) == 0 {
			separated = append(separated, l)
			continue
		}
		from := 0
		for _, to := range append(starts, len(l.Text)) {
			if to > from {
				separated = append(separated, partOf(l, from, to))
				from = to
			}
		}
	}
	return separated
}

func partOf(l line, from, to int) line {
	part := l
	part.Text = strings.TrimSpace(l.Text[from:to])
	if from > 0 {
		part.Indent = 0
		part.Stamp = time.Time{}
	}
	if len(part.Text) < len(l.Text) {
		part.Marked = ""
	}
	return part
}

// lostLineStarts returns where in a text the lines of a dump, a table of pods, a list of events or a log begin.
func lostLineStarts(text string) []int {
	if len(text) < 60 {
		return nil
	}
	if at := dumpBounds(text); at != nil {
		return at
	}
	if at := podRowStarts(text); at != nil {
		return at
	}
	if strings.Contains(text, " Warning ") || strings.Contains(text, " Normal ") {
		if at := groupStarts(eventStart, text, 0); at != nil {
			return at
		}
	}
	mayHaveStamps := strings.Contains(text, " 20") || strings.Contains(text, "] ") || strings.Contains(text, `{"level"`)
	if mayHaveStamps && strings.Count(text, ":") >= 2 {
		return groupStarts(logStart, text, 0)
	}
	return nil
}

// dumpBounds returns where a list of objects in JSON begins and ends, if a sentence introduces it on the same line.
func dumpBounds(text string) []int {
	if !strings.Contains(text, `"metadata"`) || !unicode.IsLetter(rune(text[0])) || logPrefix().MatchString(text) {
		return nil
	}
	m := jsonListStart().FindStringSubmatchIndex(head(text, 400))
	if m == nil {
		return nil
	}
	start := m[2]
	var value json.RawMessage
	if json.NewDecoder(strings.NewReader(text[start:])).Decode(&value) != nil {
		return nil
	}
	// A single object is more likely to be what an error or an annotation quotes.
	if value[0] != '[' && !bytes.Contains(value, []byte(`"items"`)) {
		return nil
	}
	return []int{start, start + len(value)}
}

func podRowStarts(text string) []int {
	if !strings.Contains(text, "RESTARTS") {
		return nil
	}
	header := podHeader().FindStringIndex(text)
	if header == nil || !podRowStart().MatchString(text[header[1]:]) {
		return nil
	}
	rowStart := podRowStart
	if strings.HasPrefix(text[header[0]:], "NAMESPACE") {
		rowStart = namespacedPodRowStart
	}
	return append([]int{header[0]}, groupStarts(rowStart, text, header[1])...)
}

// groupStarts returns where the expression's first group begins, for each match from that offset on.
func groupStarts(expression lazyRegexp, text string, from int) (at []int) {
	for _, m := range expression().FindAllStringSubmatchIndex(text[from:], -1) {
		at = append(at, from+m[2])
	}
	return at
}
