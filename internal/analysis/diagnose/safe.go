package diagnose

import (
	"reflect"
	"strings"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/text/redact"
)

// MakeSafe is for a report that has gained text since Run or Conclude, which have done the same with their snapshot's secrets too.
func MakeSafe(report *finding.Report) { makeSafe(report, redact.Text) }

// makeSafe is the one place where all of a report's text loses its control characters and its credentials.
// It goes by reflection so that it also meets a field that is added later.
func makeSafe(report *finding.Report, mask func(string) string) {
	s := sanitizer{mask: mask, masked: map[string]string{}}
	s.walk(reflect.ValueOf(report), "")
}

type sanitizer struct {
	mask func(string) string
	// masked remembers results, since the findings of an outage repeat each other.
	masked map[string]string
}

func (s sanitizer) walk(v reflect.Value, field string) {
	switch {
	case v.Type() == reflect.TypeFor[string]():
		if safe := s.text(v.String(), field); safe != v.String() {
			v.SetString(safe)
		}
	case v.Type() == reflect.TypeFor[finding.Ref]():
		safeRef(v.Addr().Interface().(*finding.Ref))
	case v.Type() == reflect.TypeFor[finding.Evidence]():
		evidence := v.Addr().Interface().(*finding.Evidence)
		evidence.Source = s.prose(evidence.Source)
		evidence.Text = s.remembered(evidence.Text)
	case v.Kind() == reflect.Pointer && !v.IsNil():
		s.walk(v.Elem(), field)
	case v.Kind() == reflect.Slice:
		for i := range v.Len() {
			s.walk(v.Index(i), field)
		}
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				s.walk(value, field.Name)
			}
		}
	}
}

// text leaves names and commands unmasked. They quote no message and no setting, and must work as they stand.
func (s sanitizer) text(text, field string) string {
	switch field {
	case "ID", "Names", "Nodes", "Commands", "Next":
		return line(text)
	case "Pods":
		return unknownNamespace.Replace(line(text))
	case "Manifest":
		return redact.Printable(text)
	}
	return s.prose(text)
}

func (s sanitizer) remembered(text string) string {
	safe, found := s.masked[text]
	if !found && text != "" {
		safe = s.mask(text)
		s.masked[text] = safe
	}
	return safe
}

var unknownNamespace = strings.NewReplacer(
	"namespace "+finding.UnknownNamespace, "its namespace", "Namespace "+finding.UnknownNamespace, "Its namespace",
	" in "+finding.UnknownNamespace, "", finding.UnknownNamespace+"/", "", finding.UnknownNamespace, "its namespace",
)

func (s sanitizer) prose(text string) string {
	return unknownNamespace.Replace(strings.ReplaceAll(s.remembered(text), "\n", " "))
}

func line(text string) string { return strings.ReplaceAll(redact.Printable(text), "\n", " ") }

func safeRef(r *finding.Ref) {
	r.Kind, r.Namespace, r.Name = line(r.Kind), line(r.Namespace), line(r.Name)
	if r.Namespace == finding.UnknownNamespace {
		r.Namespace = ""
	}
}
