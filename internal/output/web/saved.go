package web

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"regexp"
	"strings"

	"github.com/whystuck/whystuck/internal/api/finding"
)

// Saved is what a page in one file shows.
type Saved struct {
	Report *finding.Report `json:"report"`
	// Verdict is the report in one sentence, and Note what to know about the time that it is as of.
	Verdict string `json:"verdict"`
	Note    string `json:"note,omitempty"`
	// Plain is shown where scripts may not run, as in the preview of an attachment.
	Plain string `json:"-"`
}

// inline is all that the served page would fetch.
type inline struct {
	Data   Saved
	Policy string
	Style  template.CSS
	Script template.HTML
}

// Write writes the page as one file, which fetches nothing.
func Write(w io.Writer, saved Saved) error {
	var style, script strings.Builder
	for _, name := range stylesheets {
		text, err := source(name)
		if err != nil {
			return err
		}
		style.WriteString(text)
	}
	if err := join(&script, "main.js", map[string]bool{}); err != nil {
		return err
	}
	return page.Execute(w, content{Saved: &inline{
		Data:   saved,
		Policy: fmt.Sprintf("%s; script-src %s; style-src %s", basePolicy, digest(script.String()), digest(style.String())),
		Style:  template.CSS(style.String()),
		Script: template.HTML(`<script type="module">` + script.String() + "</script>"),
	}})
}

// source drops the carriage returns of a Windows checkout, as a browser does before it takes the digest.
func source(name string) (string, error) {
	text, err := files.ReadFile("static/" + name)
	return strings.ReplaceAll(string(text), "\r", ""), err
}

var (
	imports = regexp.MustCompile(`(?m)^import \{[^}]*\} from '\./([a-z]+\.js)';\n`)
	exports = regexp.MustCompile(`(?m)^export `)
)

// join writes a module after those that it imports. They come to share one scope, so no two may declare the same name.
func join(script *strings.Builder, name string, joined map[string]bool) error {
	if joined[name] {
		return nil
	}
	joined[name] = true
	text, err := source(name)
	if err != nil {
		return err
	}
	for _, match := range imports.FindAllStringSubmatch(text, -1) {
		if err := join(script, match[1], joined); err != nil {
			return err
		}
	}
	script.WriteString(exports.ReplaceAllString(imports.ReplaceAllString(text, ""), ""))
	return nil
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
