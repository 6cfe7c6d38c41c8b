package files

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml/kyaml"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

const (
	podBody  = `"metadata": {"name": "web", "namespace": "shop", "uid": "1", "labels": {"a": "b \" } ]"}}, "spec": {"containers": [{"name": "app"}], "fromTheFuture": 1}, "status": {"phase": "Pending"}`
	podJSON  = `{"apiVersion": "v1", "kind": "Pod", ` + podBody + `}`
	nodeJSON = `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a", "uid": "2"}}`
	listJSON = `{"apiVersion": "v1", "items": [` + podJSON + ",\n" + nodeJSON + `, {"apiVersion": "x.test/v1", "kind": "Gadget", "metadata": {"name": "g"}, "items": [1]}], "kind": "List"}`
	podYAML  = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: web\n  namespace: shop\n  annotations:\n    note: |\n      - not an item\n      ---\nstatus:\n  phase: Pending\n"
	nodeYAML = "apiVersion: v1\nkind: Node\nmetadata:\n  name: a\n  uid: '2'\n"
	framed   = "==== START logs for container app of pod shop/web ====\n{ not json\nfatal: it broke==== END logs for container app of pod shop/web ====\n"
)

func asItems(indent string, documents ...string) string {
	text := "apiVersion: v1\nitems:\n"
	for _, document := range documents {
		text += indent + "- " + strings.ReplaceAll(strings.TrimSpace(document), "\n", "\n  "+indent) + "\n"
	}
	return text + "kind: List\n"
}

// asKYAML prints a document as `kubectl get -o kyaml` does.
func asKYAML(t *testing.T, document string) string {
	t.Helper()
	var b bytes.Buffer
	if err := new(kyaml.Encoder).FromYAML(strings.NewReader(document), &b); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return b.String()
}

func tarred(t testing.TB, files map[string]string) string {
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		err := w.WriteHeader(&tar.Header{Name: name, Size: int64(len(files[name])), Mode: 0o600})
		if _, writeErr := w.Write([]byte(files[name])); errors.Join(err, writeErr) != nil {
			t.Fatal(err, writeErr)
		}
	}
	_ = w.Close()
	return b.String()
}

func zipped(t testing.TB, name, text string) string {
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	member, err := w.Create(name)
	if err != nil {
		t.Fatal(err)
	}
	_, _ = member.Write([]byte(text))
	_ = w.Close()
	return b.String()
}

func read(t *testing.T, text string) *snapshot.Snapshot {
	t.Helper()
	s, err := Load(t.Context(), []string{Stdin}, Options{Stdin: strings.NewReader(text)})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestEveryFormGivesTheSameObjects(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(listJSON)
	if err != nil {
		t.Fatal(err)
	}
	many := slices.Repeat([]string{podYAML + "padding: " + strings.Repeat("x", 10000)}, 200)
	for name, text := range map[string]string{
		"a JSON list":           listJSON,
		"concatenated JSON":     podJSON + nodeJSON,
		"an array":              "[" + podJSON + "," + nodeJSON + "]",
		"typed lists":           `{"kind": "PodList", "apiVersion": "v1", "items": [{` + podBody + `}]}` + "\n" + framed + `{"items": [{"metadata": {"name": "a"}}], "kind": "NodeList"}`,
		"a YAML list":           asItems("", podYAML, nodeYAML),
		"an indented one":       asItems("  ", podYAML, nodeYAML),
		"KYAML":                 asKYAML(t, asItems("", podYAML, nodeYAML)),
		"KYAML documents":       asKYAML(t, podYAML) + asKYAML(t, nodeYAML),
		"a long list in KYAML":  asKYAML(t, asItems("", append(many, nodeYAML)...)),
		"a long one":            asItems("", append(many, nodeYAML)...),
		"one with anchors":      asItems("", strings.Replace(podYAML, "v1", "&id001 v1", 1), strings.Replace(nodeYAML, "v1", "*id001", 1)),
		"YAML documents":        "# saved\n---\n" + podYAML + "---\n---\n" + nodeYAML,
		"appended YAML":         podYAML + nodeYAML,
		"Windows line ends":     strings.ReplaceAll(asItems("", podYAML, nodeYAML), "\n", "\r\n"),
		"a byte order mark":     "\xef\xbb\xbf" + listJSON,
		"UTF-16":                utf16,
		"gzip":                  gzipped(listJSON),
		"a zip":                 zipped(t, "../../escape.json", listJSON),
		"a tar.gz inside a zip": zipped(t, "b.tgz", gzipped(tarred(t, map[string]string{"p.yaml": podYAML, "n.json": nodeJSON, "README": "hello", "._n.json": "{", "package.json": `{"name": "x"}`}))),
	} {
		t.Run(name, func(t *testing.T) {
			s := read(t, text)
			if got := fmt.Sprint(s.Pods.Names("shop"), s.Nodes.Names(""), s.Unreadable); got != "[web] [a] []" {
				t.Errorf("got %s", got)
			}
		})
	}
}

func TestADumpThatIsCutShortIsNeverWhole(t *testing.T) {
	list := asItems("", podYAML, nodeYAML)
	for _, whole := range []string{listJSON, list[:len(list)-len(" List\n")] + " L", gzipped(listJSON), strings.TrimSpace(asKYAML(t, list))} {
		for cut := range len(whole) - 1 {
			s, err := Load(t.Context(), []string{Stdin}, Options{Stdin: strings.NewReader(whole[:cut])})
			if err == nil && !s.Damaged {
				t.Fatalf("%q passed for a whole dump", whole[:cut])
			}
		}
	}
}

func TestWhatIsNoEvidenceIsRefusedWithTheReason(t *testing.T) {
	packed := listJSON
	for range maxDepth + 1 {
		packed = gzipped(packed)
	}
	for text, reason := range map[string]string{
		"":                                  "it is empty",
		"\x7fELF\x00\x00":                   "binary",
		`{"name": "x"}`:                     "no Kubernetes objects",
		"apiVersion: v1\nkind: [Pod\n":      "not valid YAML",
		`{"a":` + strings.Repeat("[", 2000): "nests deeper",
		packed:                              "levels deep",
		"PK\x03\x04 and no more":            "zip is damaged",
		strings.Replace(podJSON, `"Pending"`, "7", 1): "status.phase",
	} {
		if _, err := Load(t.Context(), []string{Stdin}, Options{Stdin: strings.NewReader(text)}); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("%.40q: got %v, want %q", text, err, reason)
		}
	}
}

func TestBundles(t *testing.T) {
	podList := `{"kind": "PodList", "apiVersion": "v1", "items": [{` + podBody + `}]}`
	for name, files := range map[string]map[string]string{
		"cluster-info": {"dump/shop/pods.json": podList, "dump/shop/events.json": `{"kind": "EventList", "apiVersion": "v1", "items": []}`, "dump/shop/web/logs.txt": framed},
		"troubleshoot": {"b/cluster-resources/pods/shop.json": podList, "b/cluster-resources/events/shop.json": `{"kind": "EventList", "apiVersion": "v1", "items": null}`,
			"b/cluster-resources/pods/logs/shop/web/app-previous.log": "fatal: it broke\n", "b/version.yaml": "apiVersion: troubleshoot.sh/v1beta2\nkind: SupportBundle\n"},
		"troubleshoot without kinds": {"b/cluster-resources/pods/shop.json": `[{` + podBody + `}]`, "b/cluster-resources/events/shop.json": `{"metadata": {}, "items": []}`,
			"b/cluster-resources/pods/logs/shop/web/app-previous.log": "fatal: it broke\n", "b/cluster-resources/clusterroles.json": `{"metadata": {}, "items": [{"metadata": {"name": "view"}}]}`},
		"must-gather": {"m/namespaces/shop/core/pods.yaml": strings.Replace(asItems("", podYAML+"spec: {containers: [{name: app}]}"), "kind: List", "kind: PodList", 1),
			"m/namespaces/shop/core/events.yaml": "apiVersion: v1\nitems: []\nkind: EventList\n", "m/timestamp": "2026-01-01 10:00:00.5 +0000 UTC m=+0.1\n",
			"m/namespaces/shop/pods/web/app/app/logs/previous.log": "2026-01-01T09:00:00.1Z fatal: it broke\n"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			for file, text := range files {
				path := filepath.Join(dir, file)
				if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
					t.Fatal(err)
				}
			}
			folder, err := Load(t.Context(), []string{dir}, Options{})
			if err != nil {
				t.Fatal(err)
			}
			for _, s := range []*snapshot.Snapshot{folder, read(t, gzipped(tarred(t, files)))} {
				pod := s.Pods.Get("shop", "web")
				log, _ := s.Log(pod, kube.Containers(pod)[0], true)
				if !slices.Contains(log.Lines, "fatal: it broke") || s.Coverage(snapshot.Events, "shop") != snapshot.Complete || s.Pods.Known("") || len(s.Unreadable) > 0 {
					t.Errorf("log %q, events %v, unreadable %v", log.Lines, s.Coverage(snapshot.Events, "shop"), s.Unreadable)
				}
				if name == "must-gather" && s.Taken.Format(time.TimeOnly) != "10:00:00" {
					t.Errorf("taken at %v", s.Taken)
				}
			}
		})
	}
}

func TestBothEventAPIsAndOldVersionsAreRead(t *testing.T) {
	s := read(t, podJSON+`{"apiVersion": "events.k8s.io/v1", "kind": "Event", "metadata": {"name": "e", "namespace": "shop"}, "reason": "Failed", "note": "it broke",
		"regarding": {"kind": "Pod", "namespace": "shop", "name": "web", "uid": "1"}, "series": {"count": 7, "lastObservedTime": "2026-01-01T10:00:00.000000Z"}}
		{"apiVersion": "extensions/v1beta1", "kind": "Deployment", "metadata": {"name": "old", "namespace": "shop"}}
		{"apiVersion": "resource.k8s.io/v1beta1", "kind": "ResourceClaim", "metadata": {"name": "c", "namespace": "shop"}, "spec": {"devices": {"requests": [{"name": "r", "deviceClassName": "gpu"}]}}}`)
	e, _ := s.EventsOf(s.Pods.Get("shop", "web")).Latest("Failed")
	class := s.ResourceClaims.Get("shop", "c").Spec.Devices.Requests[0].Exactly.DeviceClassName
	if got := fmt.Sprintln(e.Message, e.Count, s.Taken.Hour(), s.Deployments.Names("shop"), class); got != "it broke 7 10 [old] gpu\n" {
		t.Errorf("got %s", got)
	}
}

func TestAListOfChosenPodsIsNotTakenForAll(t *testing.T) {
	pod := func(namespace, app, node string) string {
		return fmt.Sprintf("apiVersion: v1\nkind: Pod\nmetadata: {name: p, namespace: %s, labels: {app: %s}}\nspec: {nodeName: %q}\nstatus: {phase: Pending}", namespace, app, node)
	}
	for text, all := range map[string]bool{
		asItems("", pod("a", "x", "n"), pod("b", "z", "")): true,
		asItems("", pod("a", "x", "n"), pod("b", "x", "")): false,
		asItems("", pod("a", "x", ""), pod("b", "z", "")):  false,
		asItems("", pod("a", "x", "n")):                    false,
	} {
		if got := read(t, text).Pods.Known(""); got != all {
			t.Errorf("known in all namespaces: %v for\n%s", got, text)
		}
	}
}

func TestALostDumpAmongSoundOnesIsDamage(t *testing.T) {
	podList := "{\n  \"kind\": \"PodList\",\n  \"apiVersion\": \"v1\",\n  \"items\": [\n    {" + podBody + "},\n    {" + podBody + "}\n  ]\n}\n"
	for _, test := range []struct{ file, text, why string }{
		{"shop/pods.json", "", "it is empty"},
		{"shop/pods.json", podList[:20], "cut short"},
		{"shop/pods.json", podList[:90] + "\x00\x00\x00", "binary"},
		{"shop/pods.json", "Unable to connect to the server: EOF\n", "nothing in it"},
		{"shop/pods.json", "$ kubectl get --raw /api/v1/pods\n" + podList[:strings.Index(podList, "},\n")+3], "cut short"},
		{"cluster-resources/pods/shop.json", "", "it is empty"},
		{"shop.yaml.xz", "\xfd7zXZ\x00", "xz; unpack it first"},
		{"shop/pods.json", "$ kubectl get --raw /api/v1/pods\n" + podList, ""},
		{"cluster-resources/pods/shop.json", "null\n", ""},
		{"chart/values.yaml", "", ""},
		{"shop/web/logs.txt", "", ""},
		{"journal.1.xz", "\xfd7zXZ\x00", ""},
	} {
		s := read(t, tarred(t, map[string]string{"a/pods.json": strings.ReplaceAll(podList, "shop", "a"), test.file: test.text}))
		if s.Damaged != (test.why != "") || !strings.Contains(fmt.Sprint(s.Unreadable), test.why) {
			t.Errorf("%s with %q: want %q, got %v", test.file, test.text, test.why, s.Unreadable)
		}
	}
}

func TestStrayLinesAroundADumpChangeNothing(t *testing.T) {
	list := asItems("", podYAML, nodeYAML)
	long := asItems("", append(slices.Repeat([]string{podYAML + "padding: " + strings.Repeat("x", 10000)}, 220), nodeYAML)...)
	for _, text := range []string{
		"Warning: v1 Endpoints is deprecated in v1.33+\n" + list, list + "Warning: it is late\n", "```yaml\n" + list + "```\n",
		"E1225 10:00:00.000001   4711 memcache.go:287] couldn't get resource list for metrics.k8s.io/v1beta1\n" + listJSON,
		"me@desk:~$ kubectl get pods,nodes -o yaml\n" + long, "Here it is:\n\n```yaml\n" + long + "```\nThanks!\n",
		"Here it is:\n\n" + list + "\nThanks!\n", "$ kubectl get pods,nodes -o kyaml\n" + asKYAML(t, list) + "$ \n",
		"Here it is:\n" + asKYAML(t, long) + "me@desk:~$ exit\n", "Two objects:\n" + podYAML + "---\n" + nodeYAML,
	} {
		if s := read(t, text); !s.Nodes.Known("") || !s.Pods.Known("shop") || len(s.Unreadable) > 0 {
			t.Errorf("%.60q is not read as a dump: %v", text, s.Unreadable)
		}
	}
}
