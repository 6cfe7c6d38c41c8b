package dump

import (
	"bufio"
	"bytes"
	"context"
	"regexp"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

var (
	yamlStart = regexp.MustCompile(`\A(?:[ \t]*(?:#.*)?\r?\n|%YAML.*\n|---.*\n)*(?:- )?["']?` +
		`(?:apiVersion|kind|items|metadata|api_version|data|spec|action|count|eventTime|` +
		`involvedObject|allowVolumeExpansion|description|handler|addressType)["']?:`)
	// kyamlStart is the flow-style YAML of `kubectl get -o kyaml`, whose keys have no quotes.
	kyamlStart = regexp.MustCompile(`\A(?:[ \t]*(?:#.*)?\r?\n|---.*\n)*\{\s*(?:apiVersion|kind|items|metadata): `)
	jsonStart  = regexp.MustCompile(`\A\s*(?:\{\s*(?:["}]|\z)|\[\s*[{\]])`)
)

// Recognises is true if a file that begins so is JSON or YAML of API objects.
func Recognises(head []byte) bool {
	head = head[:min(len(head), 64<<10)]
	return jsonStart.Match(head) || yamlStart.Match(head) || kyamlStart.Match(head) || bytes.HasPrefix(head, []byte("==== START logs"))
}

var outerLine = regexp.MustCompile(`^(?:["']?[a-z][\w./-]*["']?:(?:\s|$)|- |-$|---|#|%YAML|[][{}"]|Cluster info dumped)`)

// Pure is true if nothing in a text shows that it is more than a dump: a command, a table, a sentence, a cut, or lost indentation.
func Pure(text []byte) bool {
	if bytes.Contains(text, []byte("==== START logs for ")) {
		return true
	}
	isJSON := jsonStart.Match(text[:min(len(text), 100)])
	var previous []byte
	for line := range bytes.Lines(text) {
		if !belongsInDump(line, previous, isJSON) {
			return false
		}
		previous = bytes.TrimRight(line, " \r\n")
	}
	return true
}

func belongsInDump(line, previous []byte, isJSON bool) bool {
	content := string(bytes.TrimSpace(line))
	switch {
	case content == "":
		return true
	case content == "...", content == "[...]", bytes.HasPrefix(line, []byte("# kubectl ")):
		return false
	case line[0] == '\t':
		return isJSON
	case line[0] == ' ':
		return true
	}
	lostIndentation := string(previous) == "metadata:" && line[0] != '#'
	return outerLine.Match(line) && !lostIndentation
}

// IsWhole is true if the text is a list, or several objects as a cluster holds them, and is not cut short or mangled.
func IsWhole(ctx context.Context, text []byte) bool {
	if !bytes.Contains(text, []byte("items")) && bytes.Count(text, []byte("metadata")) < 2 {
		return false
	}
	f := NewReader(snapshot.NewBuilder()).read(ctx, File{}, bufio.NewReader(bytes.NewReader(text)))
	if f.mangled || f.trailing != nil || f.objects == 0 {
		return false
	}
	return f.listsEnded > 0 || f.loose.known > 1
}
