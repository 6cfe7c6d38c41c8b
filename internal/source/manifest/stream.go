package manifest

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube/limit"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// parser reads one file with the readers that kubectl uses.
type parser struct {
	// Location has the file, and the template that the last "# Source:" comment named.
	finding.Location
	// namespace is that of the objects that name none.
	namespace string
	// named is false of a file that was only found in a folder, and so need not be a manifest.
	named     bool
	documents []*Document
}

var (
	helmSource  = regexp.MustCompile(`(?m)^# Source: (\S+)`)
	errorLine   = regexp.MustCompile(`yaml: (?:line (\d+): )?`)
	meantAsJSON = regexp.MustCompile(`^\s*\{\s*"`)
	// quotedValue is where the YAML library's errors repeat a part of the input, which may be a secret.
	quotedValue = regexp.MustCompile("(?s) `.*`|: map\\[.*|: \\[\\]interface.*|, key: .*")
)

func countLines(text []byte) int { return bytes.Count(text, []byte("\n")) }

// parse takes a file section by section, so that one which does not parse costs none of the others.
func parse(file string, content []byte, namespace string, named bool) []*Document {
	p := &parser{Location: finding.Location{File: file}, namespace: namespace, named: named}
	unread := bytes.NewReader(content)
	buffered := bufio.NewReader(unread)
	sections := utilyaml.NewYAMLReader(buffered)
	for position, line := 0, 0; ; {
		text, err := sections.Read()
		end := len(content) - unread.Len() - buffered.Buffered()
		lastLine := line + countLines(content[position:end])
		switch {
		case errors.Is(err, io.EOF):
			return p.documents
		case err != nil:
			p.refuse(Problem{
				Line:   lastLine,
				Text:   "a line that begins with --- has more than a comment after it",
				Remedy: "move what follows the --- to the next line",
			})
		default:
			p.section(text, line)
		}
		position, line = end, lastLine
	}
}

// section reads what stands between two separators: one YAML document, or any number of JSON values.
// offset is how many lines of the file come before it.
func (p *parser) section(text []byte, offset int) {
	if m := helmSource.FindSubmatch(text); m != nil {
		p.Template = string(m[1])
	}
	if err := limit.YAML(text); err != nil {
		p.refuse(Problem{Line: offset + 1, Text: err.Error(), Remedy: "write it without nested aliases, and as one document for each object"})
		return
	}
	const lookAhead = 4096
	decoder := utilyaml.NewYAMLOrJSONDecoder(bytes.NewReader(text), lookAhead)
	for rest := text; ; {
		var value runtime.RawExtension
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			p.refuse(p.syntaxError(rest, offset))
			return
		}
		// The decoder hands JSON back as it was written. Anything else was YAML, which takes up the rest.
		source := rest
		if trimmed := bytes.TrimSpace(rest); len(value.Raw) > 0 && bytes.HasPrefix(trimmed, value.Raw) {
			source = rest[:bytes.Index(rest, value.Raw)+len(value.Raw)]
		}
		if len(value.Raw) > 0 {
			p.value(value.Raw, locate(source, offset))
		}
		rest = rest[len(source):]
		offset += countLines(source)
	}
}

// syntaxError says why a text is neither JSON nor YAML. The decoder's own error would be about JSON for all that begins with a brace.
func (p *parser) syntaxError(text []byte, offset int) Problem {
	_, yamlErr := yaml.YAMLToJSON(text)
	if yamlErr == nil || meantAsJSON.Match(text) {
		return jsonError(text, offset)
	}
	line := 1
	if m := errorLine.FindStringSubmatch(yamlErr.Error()); m != nil && m[1] != "" {
		line, _ = strconv.Atoi(m[1])
	}
	fault := quotedValue.ReplaceAllString(errorLine.ReplaceAllString(limit.Fault(yamlErr), ""), "")
	problem := Problem{Line: offset + line, Text: "it is not valid YAML: " + fault, Remedy: "correct the YAML at or just after that line"}
	switch {
	case bytes.Contains(text, []byte("\n\t")):
		problem.Because = "a line is indented with a tab, which YAML does not allow"
	case bytes.Contains(text, []byte("{{")):
		problem.Because = "it looks like a template that has not been rendered"
	case p.Template != "":
		problem.Because = "in a Helm template that usually comes from a wrong indent or nindent, or from a value that needs the quote function"
	}
	return problem
}

func jsonError(text []byte, offset int) Problem {
	problem := Problem{Line: offset + 1, Text: "it is not valid JSON", Remedy: "correct the JSON at or just before that line"}
	var syntax *json.SyntaxError
	if errors.As(json.Unmarshal(text, new(json.RawMessage)), &syntax) {
		problem.Line += countLines(text[:max(0, syntax.Offset-1)])
		problem.Text += ": " + syntax.Error()
	}
	return problem
}

// refuse adds a document that stands for a part of the file in which no object can be made out.
func (p *parser) refuse(problem Problem) {
	d := &Document{
		Location: p.Location,
		Ref:      finding.Ref{Kind: Unreadable, Name: cmp.Or(p.Template, p.File)},
		Problems: []Problem{problem},
		Invalid:  true,
	}
	d.Line = problem.Line
	p.documents = append(p.documents, d)
}

// value takes one top-level value of the file.
func (p *parser) value(content []byte, at place) {
	decoded, err := runtime.Decode(unstructured.UnstructuredJSONScheme, content)
	if list, ok := decoded.(*unstructured.UnstructuredList); ok && err == nil {
		p.list(list, at)
		return
	}
	if object, ok := decoded.(*unstructured.Unstructured); ok && err == nil {
		p.object(object, at)
		return
	}
	var meta metav1.TypeMeta
	// Whatever is wrong with it, this reads the two fields if they are there.
	_ = json.Unmarshal(content, &meta)
	switch {
	case !p.named && meta == metav1.TypeMeta{}:
		// A folder may hold other files, such as a chart's values.
	case content[0] == '[':
		p.refuse(Problem{
			Line:   at.line(),
			Text:   "the document is a bare list, which kubectl does not take",
			Remedy: "put its objects under items in a List of apiVersion v1, or make each a document",
		})
	case meta.Kind == "" || meta.APIVersion == "":
		p.refuse(untyped(at))
	default:
		p.refuse(Problem{
			Line:   at.line(),
			Text:   "it cannot be read as a " + phrase.Clip(meta.Kind, 60),
			Remedy: "check its apiVersion, and that items is a list of objects",
		})
	}
}

func untyped(at place) Problem {
	return Problem{
		Line:   at.line(),
		Text:   "the document lacks its apiVersion or its kind",
		Remedy: "give it apiVersion and kind at its top level",
	}
}

func (p *parser) list(list *unstructured.UnstructuredList, at place) {
	items := at.child("items")
	for i := range list.Items {
		p.object(&list.Items[i], items.child(strconv.Itoa(i)))
	}
}

// object adds the document of an object, or one for each item if it is itself a list.
func (p *parser) object(object *unstructured.Unstructured, at place) {
	if object.IsList() {
		if list, err := object.ToList(); err == nil {
			p.list(list, at)
			return
		}
	}
	content, err := json.Marshal(object.Object)
	if kind := object.GroupVersionKind(); err != nil || kind.Kind == "" || kind.Version == "" {
		p.refuse(untyped(at))
		return
	}
	d := &Document{
		TypeMeta: metav1.TypeMeta{APIVersion: object.GetAPIVersion(), Kind: object.GetKind()},
		Location: p.Location,
		FromHelm: p.Template != "",
		JSON:     content,
		fields:   object.Object,
		root:     at,
	}
	name := cmp.Or(d.Text("metadata", "name"), d.Text("metadata", "generateName"), "(unnamed)")
	d.Line = at.line()
	d.Ref = finding.Ref{Kind: d.Kind, Namespace: cmp.Or(d.Text("metadata", "namespace"), p.namespace), Name: name}
	d.decode()
	p.documents = append(p.documents, d)
}
