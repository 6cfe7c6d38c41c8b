package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"

	"github.com/xeipuuv/gojsonschema"

	"github.com/whystuck/whystuck/internal/api/finding"
)

func offline(t *testing.T, manifests string, args ...string) (code int, output string) {
	t.Helper()
	if !slices.Contains(args, "-k") && !slices.Contains(args, "-f") {
		args = append(args, "-f", "-")
	}
	var out bytes.Buffer
	code = Run(t.Context(), Process{
		Args: append([]string{"whystuck", "check", "--offline"}, args...), Stdin: strings.NewReader(manifests), Stdout: &out, Stderr: &out, Getenv: func(string) string { return "" },
	})
	return code, out.String()
}

// server writes a Deployment whose container begins on line 12.
func server(name string, replicas int, container, pod string) string {
	return fmt.Sprintf(`---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: %[2]d
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      containers:
      - name: app
        image: app
        %[3]s
      %[4]s
`, name, replicas, container, pod)
}

func sharedClaim(mode, class string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [%s], storageClassName: %s, resources: {requests: {storage: 1Gi}}}}\n", mode, class)
}

const (
	mounts    = "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"
	besideWeb = "{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}"
	required  = mounts + "\n      affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [" + besideWeb + "]}}"
	preferred = mounts + "\n      affinity: {podAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, podAffinityTerm: " + besideWeb + "}]}}"
	pinned    = mounts + "\n      nodeSelector: {kubernetes.io/hostname: one}"
)

func TestCheckOffline(t *testing.T) {
	once := sharedClaim("ReadWriteOnce", "disk")
	for _, test := range []struct {
		name, manifests string
		// want is the only finding, as its cause and line, and says is in it.
		want, says string
	}{
		{"a correct manifest", server("web", 2, "", ""), "", ""},
		{"a misspelt field", server("web", 1, "imagePullPolicey: Always", ""), "InvalidManifest 14", "Write imagePullPolicy in"},
		{"a container's field in the pod", server("web", 1, "", "resources: {}\n      readinessProbe: {}"), "InvalidManifest 16", "belongs under spec.template.spec.containers"},
		{"a pod's field in the container", server("web", 1, "nodeSelector:\n          pool: web", ""), "InvalidManifest 14", "too much"},
		{"a number for a string", server("web", 1, "env: [{name: PIN, value: 73519046}]", ""), "InvalidManifest 14", "in quotes"},
		{"an old boolean for a string", server("web", 1, "env: [{name: DEBUG, value: on}]", ""), "InvalidManifest 14", "is a boolean"},
		{"a unit that does not exist", server("web", 1, "resources: {limits: {memory: 1GB}}", ""), "InvalidManifest 14", "not a quantity"},
		{"a request above its limit", server("web", 1, "resources: {limits: {cpu: 1}, requests: {cpu: 2}}", ""), "InvalidManifest 14", "less than or equal to cpu limit"},
		{"a mount without its volume", server("web", 1, "volumeMounts: [{name: data, mountPath: /data}]", ""), "InvalidManifest 14", "Not found"},
		{"a key given twice", server("web", 1, "image: other", ""), "InvalidManifest 14", "line 13 is lost"},
		{"a selector that misses the template", strings.Replace(server("web", 1, "", ""), "app: web", "app: shop", 1), "InvalidManifest 9", "does not match"},
		{"a version that is gone", strings.Replace(server("web", 1, "", ""), "apps/v1", "extensions/v1beta1", 1), "InvalidManifest 2", "since Kubernetes 1.16"},
		{"a kind in the wrong group", strings.Replace(server("web", 1, "", ""), "apps/v1", "v1", 1), "InvalidManifest 3", "apiVersion: apps/v1"},
		{"one document of two does not parse", server("web", 1, "", "") + "---\nkind: Pod\nspec:\n\tcontainers: []\n", "InvalidManifest 19", "tab"},
		{"a Secret that is not encoded", "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\ndata:\n  pin: 73519046!\n", "InvalidManifest 5", "base64"},
		{"a password that looks like an alias", "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n  pin: *73519046\n", "InvalidManifest 1", "may need quotes"},
		{"aliases that multiply", "apiVersion: v1\nkind: Pod\nmetadata: &a {name: p, <<: *a}\n", "InvalidManifest 1", "aliases"},
		{"a custom resource", "apiVersion: example.test/v1\nkind: Deployment\nmetadata: {name: x}\nspec: {anything: 1}\n", "", ""},

		{"replicas share a claim", once + server("web", 2, "", mounts), "VolumeMultiAttach 3", "podAffinity"},
		{"one replica has a claim", once + server("web", 1, "", mounts), "", ""},
		{"workloads share a claim", once + server("web", 1, "", mounts) + server("worker", 1, "", mounts), "VolumeMultiAttach 18", "shared by Deployment/web and Deployment/worker"},
		{"a preference does not force", once + server("web", 1, "", mounts) + server("worker", 1, "", preferred), "VolumeMultiAttach 18", "only preferred"},
		{"a requirement does", once + server("web", 1, "", mounts) + server("worker", 3, "", required), "", ""},
		{"so does a node's name", once + server("web", 2, "", pinned) + server("worker", 1, "", pinned), "", ""},
		{"replicas follow each other", once + server("web", 3, "", required), "", ""},
		{"a file share is not attached", sharedClaim("ReadWriteOnce", "nfs-client") + server("web", 2, "", mounts), "", ""},
		{"ReadWriteMany is for sharing", sharedClaim("ReadWriteMany", "disk") + server("web", 2, "", mounts), "", ""},
		{"ReadWriteOncePod is not", sharedClaim("ReadWriteOncePod", "disk") + server("web", 2, "", required), "ClaimInUse 3", "its own PVC"},

		{"a quota in the input is too small", "{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {pods: 2}}}\n" + server("web", 3, "", ""), "QuotaExceeded 3", "pods from 2 to 3"},
		{"a namespace in the input is restricted", "{apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {pod-security.kubernetes.io/enforce: restricted}}}\n" + server("web", 1, "", ""),
			"PodSecurityViolation 3", "allowPrivilegeEscalation: false"},
	} {
		t.Run(test.name, func(t *testing.T) {
			code, output := offline(t, test.manifests, "-o", "json")
			var report finding.Report
			if err := json.Unmarshal([]byte(output), &report); err != nil {
				t.Fatalf("exit %d: %s", code, output)
			}
			var got []string
			for _, f := range report.Findings {
				got = append(got, fmt.Sprint(f.Cause, " ", f.Location.Line))
			}
			if strings.Join(got, ", ") != test.want || code != len(got) || !strings.Contains(output, test.says) {
				t.Errorf("want %q saying %q, got exit %d: %s", test.want, test.says, code, output)
			}
			if strings.Contains(output, "73519046") || strings.Contains(output, `"verified": true`) || strings.Contains(output, "internal error") {
				t.Errorf("it shows a value, verifies without a cluster, or fails: %s", output)
			}
		})
	}
}

func TestCheckReadsFoldersAndKustomizations(t *testing.T) {
	folder := t.TempDir()
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("web.yaml", sharedClaim("ReadWriteOnce", "disk")+server("web", 1, "", mounts))
	write("values.yaml", "kind-of: something else\n")
	if code, output := offline(t, "", "-f", folder); code != 0 {
		t.Errorf("exit %d: %s", code, output)
	}
	write("kustomization.yaml", "resources: [web.yaml]\nreplicas: [{name: web, count: 2}]\n")
	if code, output := offline(t, "", "-k", folder); code != 1 || !strings.Contains(output, "kustomization.yaml") {
		t.Errorf("exit %d: %s", code, output)
	}
	for input, says := range map[string]string{folder: "give it with -k", "-": "no manifests in standard input", "absent.yaml": "no such file"} {
		if code, output := offline(t, "", "-f", input); code != 2 || !strings.Contains(output, says) {
			t.Errorf("%s: exit %d: %s", input, code, output)
		}
	}
}

func TestCheckWritesForCodeScanning(t *testing.T) {
	file := filepath.Join(t.TempDir(), "a b,c.yaml")
	if err := os.WriteFile(file, []byte(server("web", 1, `"x\n::error::forged": 1`, "")), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, args := range [][]string{{"-f", file}, {"-f", "-"}} {
		_, output := offline(t, server("web", 1, "", ""), append(args, "-o", "sarif")...)
		// The library's own types would add fields of their own, so only its copy of the schema is used.
		result, err := gojsonschema.Validate(gojsonschema.NewBytesLoader(sarifSchema(t)), gojsonschema.NewStringLoader(output))
		if err != nil || !result.Valid() || strings.Count(output, `"ruleId"`) != strings.Count(args[1], ".yaml") {
			t.Errorf("%v, %v: %s", err, result, output)
		}
	}
	_, output := offline(t, "", "-f", file, "-o", "github")
	if !strings.Contains(output, "a b%2Cc.yaml,line=14,title=InvalidManifest::") || strings.Contains(output, "\n::error::forged") {
		t.Error(output)
	}
}

func sarifSchema(t *testing.T) []byte {
	t.Helper()
	folder, err := exec.Command("go", "list", "-f", "{{.Dir}}", reflect.TypeFor[sarif.Report]().PkgPath()).Output()
	if err != nil {
		t.Fatal(err)
	}
	source, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(folder)), "schema.go"))
	if err != nil {
		t.Fatal(err)
	}
	return source[bytes.IndexByte(source, '{') : bytes.LastIndexByte(source, '}')+1]
}
