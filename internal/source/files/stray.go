package files

import (
	"bytes"
	"regexp"

	"github.com/whystuck/whystuck/internal/source/dump"
)

var (
	// stray is what lands in a dump's file beside the dump: kubectl's standard error, or a Markdown fence.
	stray = regexp.MustCompile("(?m)^(?:Warning: .*|" +
		"[IWE]\\d{4} \\d\\d:\\d\\d:\\d\\d\\.\\d+ +\\d+ (?:memcache|request|warnings|gcp|azure)\\.go:\\d+\\] .*|```\\w*[ \\r]*)$")
	// firstLine is a line with which kubectl begins JSON, YAML or KYAML.
	firstLine = regexp.MustCompile(`(?m)^(?:apiVersion: |\{|\[\s*$)`)
)

// withoutStrayLines makes the stray lines of a file blank, if all that is left is a dump.
func withoutStrayLines(content []byte) []byte {
	if bare := stray.ReplaceAll(content, nil); dump.Recognises(bare) && dump.Pure(bare) {
		return bare
	}
	return content
}

// dumpStart returns where the dump begins, in the head of a large file that has other text above one. Otherwise it is 0.
func dumpStart(head []byte) int {
	if dump.Recognises(head) {
		return 0
	}
	at := firstLine.FindIndex(head)
	if at == nil {
		return 0
	}
	rest := head[at[0]:]
	wholeLines := rest[:bytes.LastIndexByte(rest, '\n')+1]
	if !dump.Recognises(rest) || !dump.Pure(wholeLines) {
		return 0
	}
	return at[0]
}
