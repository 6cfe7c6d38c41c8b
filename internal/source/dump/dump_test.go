package dump

import (
	"bufio"
	"fmt"
	"strings"
	"testing"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

const (
	nodeJSON = `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a", "uid": "1"}}`
	podJSON  = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "b", "namespace": "shop"}, "status": {"phase": "Pending"}}`
	nodeYAML = "apiVersion: v1\nkind: Node\nmetadata: {name: a, uid: '1'}\n"
	podYAML  = "apiVersion: v1\nkind: Pod\nmetadata: {name: b, namespace: shop}\nstatus: {phase: Pending}\n"
)

func element(document string) string {
	return "- " + strings.ReplaceAll(strings.TrimSpace(document), "\n", "\n  ") + "\n"
}

func TestEveryFormOfADumpGivesTheSame(t *testing.T) {
	for name, text := range map[string]string{
		"a JSON list":     `{"apiVersion": "v1", "items": [` + nodeJSON + "," + podJSON + `], "kind": "List"}`,
		"a JSON stream":   nodeJSON + "\n" + podJSON,
		"a JSON array":    "[" + nodeJSON + "," + podJSON + "]",
		"a YAML list":     "apiVersion: v1\nitems:\n" + element(nodeYAML) + element(podYAML) + "kind: List\n",
		"YAML documents":  nodeYAML + "---\n" + podYAML,
		"appended YAML":   nodeYAML + podYAML,
		"a YAML sequence": element(nodeYAML) + element(podYAML),
	} {
		builder := snapshot.NewBuilder()
		if _, err := NewReader(builder).Read(t.Context(), File{}, bufio.NewReader(strings.NewReader(text))); err != nil {
			t.Fatal(err)
		}
		s := builder.Build()
		got := fmt.Sprint(s.Nodes.Names(""), s.Pods.Names("shop"), s.Nodes.Known(""), s.Damaged, IsWhole(t.Context(), []byte(text)))
		if want := "[a] [b] true false true"; got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestWhatIsNoWholeDump(t *testing.T) {
	for name, text := range map[string]string{
		"one object":                 podYAML,
		"JSON that is cut short":     `{"items": [` + nodeJSON + "," + podJSON,
		"a YAML list without a kind": "items:\n" + element(nodeYAML) + element(podYAML),
		"manifests":                  "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\n---\napiVersion: v1\nkind: Pod\nmetadata: {name: b}\n",
	} {
		if IsWhole(t.Context(), []byte(text)) {
			t.Errorf("%s passes for a whole dump", name)
		}
	}
}
