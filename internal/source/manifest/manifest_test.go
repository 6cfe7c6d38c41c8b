package manifest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/whystuck/whystuck/internal/source/files"
)

// outline gives each document as "Kind/name:line", followed by the line and the text of each problem.
func outline(t *testing.T, content string) string {
	t.Helper()
	documents, err := Load(Input{Paths: []string{files.Stdin}, Stdin: strings.NewReader(content), Namespace: "default"})
	if err != nil {
		t.Fatal(err)
	}
	var parts []string
	for _, d := range documents {
		part := fmt.Sprintf("%s/%s:%d", d.Ref.Kind, d.Ref.Name, d.Line)
		if d.Ref.Kind == Unreadable {
			part = "unreadable"
		}
		for _, p := range d.Problems {
			part += fmt.Sprintf(" [%d %s]", p.Line, p.Text)
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", ")
}

func TestLoadReadsWhatKubectlReads(t *testing.T) {
	const head = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
	asJSON := func(name, rest string) string {
		return "{\n\t\"apiVersion\": \"v1\",\n\t\"kind\": \"ConfigMap\",\n\t\"metadata\": {\"name\": \"" + name + "\"}" + rest + "\n}\n"
	}
	for name, test := range map[string]struct{ content, want string }{
		"a block scalar that begins with blank lines": {head + "data:\n  run: |\n\n\n    echo hi\n", "ConfigMap/a:1"},
		"a separator inside a block scalar":           {head + "data:\n  run: |\n    ---\n    b: c\n", "ConfigMap/a:1"},
		"empty documents and comments":                {"---\n---\n# nothing\n--- # here\n\n" + head + "---\n", "ConfigMap/a:6"},
		"Windows line ends":                           {strings.ReplaceAll(head+"---\n"+head+"dat: {}\n", "\n", "\r\n"), "ConfigMap/a:1, ConfigMap/a:5 [8 there is no field dat in the top level]"},
		"JSON escapes":                                {asJSON("a", `, "data": {"u": "https:\/\/x \ud83d\ude00"},`+"\n"+`"dat": {}`), "ConfigMap/a:1 [5 there is no field dat in the top level]"},
		"a stream of JSON":                            {asJSON("a", "") + "\n" + asJSON("b", "") + asJSON("c", `, "data": []`), "ConfigMap/a:1, ConfigMap/b:7, ConfigMap/c:12 [15 data is a list, and must be a mapping]"},
		"JSON, then YAML":                             {asJSON("b", "") + "---\n" + head, "ConfigMap/b:1, ConfigMap/a:7"},
		"JSON that is cut short":                      {asJSON("a", "") + asJSON("b", "") + "{\n\"kind\": ", "ConfigMap/a:1, ConfigMap/b:6, unreadable [12 it is not valid JSON: unexpected end of JSON input]"},
		"KYAML":                                       {"---\n{\n  apiVersion: \"v1\",\n  kind: \"ConfigMap\",\n  # note\n  metadata: {\n    name: \"a\",\n  },\n  data: {\n    run: \"\\\n      a\\n\\\n    \",\n  },\n}\n---\n{\n  apiVersion: \"v1\",\n  kind: \"ConfigMap\",\n  metadata: {name: \"b\",},\n  immutable: \"true\",\n}\n", "ConfigMap/a:2, ConfigMap/b:16 [20 immutable is a string, and must be a boolean]"},
		"a typed list":                                {"apiVersion: v1\nkind: ConfigMapList\nitems:\n- metadata: {name: a}\n- metadata: {name: b}\n  data: {pin: 1}\n", "ConfigMap/a:4, ConfigMap/b:5 [6 data.pin is a number, and must be a string]"},
		"a list in a list":                            {"apiVersion: v1\nkind: List\nitems:\n- apiVersion: v1\n  kind: List\n  items:\n  - {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n", "ConfigMap/a:7"},
		"an item that is merged from another":         {"apiVersion: v1\nkind: List\nitems:\n- &a {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n- <<: *a\n  metadata: {name: b}\n", "ConfigMap/a:4, ConfigMap/b:5"},
		"an item without a kind":                      {"apiVersion: v1\nkind: List\nitems:\n- metadata: {name: a}\n", "unreadable [4 the document lacks its apiVersion or its kind]"},
		"a bare list":                                 {"[" + asJSON("a", "") + "]", "unreadable [1 the document is a bare list, which kubectl does not take]"},
		"text after a separator":                      {head + "--- {}\n" + head, "unreadable [4 a line that begins with --- has more than a comment after it], ConfigMap/a:5"},
		"a date, which stays a string":                {head + "data: {day: 2024-01-02}\n", "ConfigMap/a:1"},
		"an unknown field that is null":               {head + "extra:\n", "ConfigMap/a:1"},
		"a value that looks like a template":          {head + "data:\n  pin: {{ canary }}\n", "unreadable [1 it is not valid YAML: invalid map key]"},
		"a value that does not fit its tag":           {head + "data:\n  pin: !!int canary\n", "unreadable [1 it is not valid YAML: cannot decode !!str as a !!int]"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := outline(t, test.content); got != test.want {
				t.Errorf("got  %s\nwant %s", got, test.want)
			}
		})
	}
}
