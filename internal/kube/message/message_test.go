package message

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
)

func TestEveryRowIsWellFormed(t *testing.T) {
	for _, table := range tables {
		for i, r := range table.rows {
			for _, group := range table.compiled[i]().SubexpNames() {
				if group != "" && (&Fact{}).field(group) == nil {
					t.Errorf("%s: group %s fills no field", r.pattern, group)
				}
			}
			if slices.Contains(cues(r.pattern), "") && table != pulls {
				t.Errorf("%s has no cue, so it is run on every text", r.pattern)
			}
			if _, known := cause.Lookup(string(r.cause)); r.cause != "" && !known {
				t.Errorf("%s: %s is not in the catalogue", r.pattern, r.cause)
			}
		}
	}
}

func TestWordings(t *testing.T) {
	refusal := func(text string) Fact { return Admission(text).Fact }
	starting := func(text string) Fact { return ContainerError(text, cause.ContainerStartFailed) }
	for _, test := range []struct {
		read func(string) Fact
		text string
		// want is the cause, followed by the names that the message gives.
		want string
	}{
		{Pull, `Failed to pull image "r.test/a:1": rpc error: code = NotFound desc = failed to resolve reference "r.test/a:1": r.test/a:1: not found`, "ImageNotFound r.test/a:1"},
		{Pull, `Failed to pull image "r.test/a:1": rpc error: code = NotFound desc = no match for platform in manifest: not found`, "PlatformMismatch r.test/a:1"},
		{Pull, `Failed to pull image "ngnix": pull access denied, repository does not exist or may require authorization`, "ImageNotFound ngnix"},
		{Pull, `Failed to pull image "team/app": pull access denied, repository does not exist or may require authorization`, "ImagePullDenied team/app"},
		{Pull, `Failed to pull image "r.test/unauthorized/x509:429": dial tcp: lookup r.test: no such host`, "RegistryUnreachable r.test r.test/unauthorized/x509:429"},
		{Pull, `Failed to pull image "a/b": unexpected status code https://r.test/v2/a/b: 429 Too Many Requests`, "ImagePullRateLimited a/b"},
		{Pull, `Failed to pull image "a/b": write /var/lib/containerd/x: no space left on device`, "ImagePullFailed a/b"},
		{Sandbox, `plugin type="aws-cni" name="aws-cni" failed (add): add cmd: failed to assign an IP address to container`, "IPExhaustion aws-cni"},
		{Sandbox, `plugin type="cilium-cni" failed (add): unable to allocate IP via local cilium agent: [POST /ipam][502] postIpamFailure range is full`, "IPExhaustion cilium-cni"},
		{Sandbox, `plugin type="flannel" failed (add): open /run/flannel/subnet.env: no such file or directory`, "NetworkNotReady flannel"},
		{Sandbox, `failed to start sandbox container: container init was OOM-killed (memory limit too low?)`, "OOMKilled"},
		{Sandbox, `failed to get sandbox image "r.test/pause:3": 401 Unauthorized`, "ImagePullDenied r.test/pause:3"},
		{Volume, `Multi-Attach error for volume "pv1" Volume is already used by pod(s) web-1`, "VolumeMultiAttach web-1 pv1"},
		{Volume, `Waiting for detach for volume "pv1" Volume is already exclusively attached to one node`, "VolumeMultiAttach pv1"},
		{Volume, `AttachVolume.Attach failed for volume "pv1" : something new`, "VolumeAttach pv1"},
		{Volume, `MountVolume.SetUp failed for volume \"v\" : configmap \"flags\" not found`, "ConfigMissing ConfigMap flags v"},
		{Volume, `MountVolume.SetUp failed for volume "v" : object "ns"/"kube-root-ca.crt" not registered`, "v"},
		{Claim, `waiting for a volume to be created, either by external provisioner "disk.test" or manually created`, "disk.test"},
		{Claim, `Waiting for a volume to be created either by the external provisioner 'disk.test' or manually by the system administrator.`, "disk.test"},
		{starting, `couldn't find key url in Secret shop/db`, "ConfigMissing Secret db url"},
		{starting, `exec: "serve --port 80": executable file not found in $PATH`, "ContainerStartFailed serve --port 80"},
		{refusal, `admission webhook "a.test" denied the request: exceeded quota: of our own`, "AdmissionDenied a.test"},
		{refusal, `pods "x" is forbidden: unable to validate against any security context constraint: [provider "anyuid": Forbidden]`, "PodSecurityViolation"},
		{refusal, `pods "x" is forbidden: pod rejected: RuntimeClass "gvisor" not found`, "ClassMissing RuntimeClass gvisor"},
	} {
		f := test.read(test.text)
		if got := strings.Join(strings.Fields(fmt.Sprintln(f.Cause, f.Kind, f.Name, f.Key, f.Image, f.Volume, f.Driver)), " "); got != test.want {
			t.Errorf("%s\n got %q\nwant %q", test.text, got, test.want)
		}
	}
}

func TestSchedulingCounts(t *testing.T) {
	verdict := Scheduling("0/6 nodes are available: 1 node(s) had taint {a: b}, that the pod didn't tolerate, 2 Insufficient nvidia.com/gpu, " +
		"3 node(s) were unschedulable. no new claims to deallocate, preemption: 0/6 nodes are available: 6 Insufficient cpu.")
	got := fmt.Sprint(verdict.Nodes)
	for _, r := range verdict.Reasons {
		got += fmt.Sprintf(", %d %s %s%s", r.Count, r.Cause, r.Key, r.Resource)
	}
	if want := "6, 1 UntoleratedTaint a, 2 InsufficientResources nvidia.com/gpu, 3 NodeCordoned "; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestARemedyThatRestartsSomethingIsNotSafe(t *testing.T) {
	restarts := regexp.MustCompile(`\brestart\b|replace the pod|recreate the (?:pod|PVC)|move pods`)
	for _, table := range tables {
		for _, r := range table.rows {
			if restarts.MatchString(r.remedy) && r.risk == "" {
				t.Errorf("%q has no risk", r.remedy)
			}
		}
	}
	const text = "failed to fetch token: the UID in the bound object reference (a) does not match the UID in record"
	if got := Volume(text).Risk(); got != finding.Restarts {
		t.Errorf("replacing the pod is %s", got)
	}
}

func TestProtectingFinalizers(t *testing.T) {
	for name, means := range map[string]string{
		"kubernetes.io/pvc-protection":                                          "no pod refers",
		"resource.kubernetes.io/delete-protection":                              "no pod uses",
		"provisioner.storage.kubernetes.io/cloning-protection":                  "being cloned",
		"provisioner.storage.kubernetes.io/volumesnapshot-as-source-protection": "being restored",
		"snapshot.storage.kubernetes.io/volumesnapshot-as-source-protection":    "being restored",
		"snapshot.storage.kubernetes.io/pvc-as-source-protection":               "being taken",
	} {
		if fact, _ := Finalizer(name); fact.Sign != Protects || !strings.Contains(fact.Means, means) {
			t.Errorf("%s: got %+v", name, fact)
		}
	}
}

func TestTheNamespaceOfARefusal(t *testing.T) {
	for text, want := range map[string]string{
		`pods "x" is forbidden: error looking up service account shop/web: serviceaccount "web" not found`:                  "shop",
		`Configured service account doesn't have access. User "u" cannot create resource "pods" in the namespace "ledgers"`: "ledgers",
		`Configured service account doesn't have access`:                                                                    "",
	} {
		if got := Subject("FailedCreate", text).Namespace; got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestQuotaScope(t *testing.T) {
	for detail, want := range map[string]string{
		"[{PriorityClass In [high low]}]":       "with PriorityClass high or low",
		"{CrossNamespacePodAffinity Exists []}": "with affinity to pods in other namespaces",
		"[{BestEffort Exists []}]":              "",
	} {
		if got := QuotaScope(detail); got != want {
			t.Errorf("%s: got %q, want %q", detail, got, want)
		}
	}
}
