package cli

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/whystuck/whystuck/internal/analysis/diagnose"
	"github.com/whystuck/whystuck/internal/output/report"
)

func harmless(t *testing.T, r result, input string) {
	t.Helper()
	told := r.stdout + r.stderr
	if strings.ContainsAny(told, "\x1b\a\r\x00\u009b\u202e") || (strings.Contains(told, diagnose.InternalError) && !strings.Contains(input, diagnose.InternalError)) {
		t.Errorf("%q", told)
	}
}

const manifests = `# Source: shop/templates/web.yaml
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: &labels {app: web}}
spec:
  replicas: 2
  selector: {matchLabels: *labels}
  template:
    metadata: {labels: {<<: *labels}}
    spec:
      containers: [{name: app, image: app, resources: {requests: {cpu: 1}}, envFrom: [{secretRef: {name: db}}]}]
---
{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "data": {"a": "YQ=="}}]}
`

// FuzzCheck covers the reader of manifests, and what is made of its documents.
func FuzzCheck(f *testing.F) {
	for _, seed := range []string{manifests, strings.Replace(manifests, "image:", `"\e[2Jimage":`, 1), "kind: [", "kind: &a [*a]"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		harmless(t, run(t, text, "whystuck", "check", "--offline", "-f", "-"), text)
	})
}

// FuzzTargets covers the arguments, which errors quote.
func FuzzTargets(f *testing.F) {
	for _, seed := range []string{"web", "deploy/web", "pods web db", "po,deploy", "a/b/c", "\x1b[2J/x"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		harmless(t, run(t, pod(`"phase": "Pending"`), append([]string{"whystuck", "explain", "-f", "-", "--"}, strings.Fields(text)...)...), text)
	})
}

func TestControlCharactersInEveryStringOfADumpStayOut(t *testing.T) {
	content, err := os.ReadFile(example)
	if err != nil {
		t.Fatal(err)
	}
	// The same name gets the same ending wherever it stands, so the objects still refer to each other.
	const hostile = `\u001b]0;x\u0007\u001b[2J\r\u009b\u202e`
	converted, err := yaml.YAMLToJSON(content)
	if err != nil {
		t.Fatal(err)
	}
	dump := regexp.MustCompile(`("(?:name|namespace|nodeName|claimName|storageClassName|serviceAccountName|image|message|key|value|app)":"[^"\\]*)"`).ReplaceAllString(string(converted), `${1}`+hostile+`"`)
	for _, format := range report.Formats {
		r := run(t, dump, "whystuck", "-f", "-", "-v", "--full", "-o", string(format))
		if harmless(t, r, ""); r.code != 1 || (format == report.JSON && strings.Contains(strings.ReplaceAll(r.stdout, `\\`, ""), `\u001b`)) {
			t.Errorf("%s: %+v", format, r)
		}
	}
}

func TestADumpOfSomethingStuckIsNeverHealthyWhereverItIsCut(t *testing.T) {
	stuck := pod(`"phase": "Pending", "containerStatuses": [{"name": "app", "state": {"waiting": {"reason": "ErrImagePull", "message": "not found"}}}]`)
	ready := strings.Replace(pod(`"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]`), "web", "api", 1)
	list := `{"apiVersion": "v1", "items": [` + ready + `,` + stuck + `], "kind": "List", "metadata": {"resourceVersion": ""}}`
	asYAML, err := yaml.JSONToYAML([]byte(list))
	if err != nil {
		t.Fatal(err)
	}
	for _, whole := range []string{list, string(asYAML), "$ kubectl get pods -o yaml\n" + string(asYAML), "# saved\n---\n" + strings.ReplaceAll(string(asYAML), "\n", "\r\n"), "$ kubectl get pods -o json\n" + list} {
		for cut := range len(whole) + 1 {
			if r := run(t, whole[:cut], "whystuck", "-f", "-"); r.code == 0 {
				t.Errorf("this is healthy:\n%s\n%s", whole[:cut], r.stdout)
				break
			}
		}
	}
}
