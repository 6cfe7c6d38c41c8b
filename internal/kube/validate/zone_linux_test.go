package validate_test

import (
	"os"
	"os/exec"
	"syscall"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	"sigs.k8s.io/yaml"

	"github.com/whystuck/whystuck/internal/kube/validate"
)

const withoutZones = "WHYSTUCK_TEST_WITHOUT_ZONES"

// The test runs itself again in a mount namespace, in which it hides the machine's zone files.
func TestTimeZonesNeedNoFiles(t *testing.T) {
	if os.Getenv(withoutZones) == "" {
		again := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		again.Env = []string{withoutZones + "=1", "GOROOT=" + t.TempDir()}
		again.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags: syscall.CLONE_NEWUSER, Unshareflags: syscall.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		}
		if out, err := again.CombinedOutput(); again.ProcessState == nil {
			t.Skipf("SKIPPED: this machine allows no user namespace: %v", err)
		} else if err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return
	}
	if err := syscall.Mount("none", "/usr/share/zoneinfo", "tmpfs", 0, ""); err != nil && !os.IsNotExist(err) {
		t.Fatal(err)
	}
	for zone, valid := range map[string]bool{"Europe/Lisbon": true, "Europe/Atlantis": false} {
		var job batchv1.CronJob
		manifest := `{metadata: {name: report, namespace: shop}, spec: {schedule: "0 6 * * *", timeZone: ` + zone + `,
			jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}}}}}`
		if err := yaml.Unmarshal([]byte(manifest), &job); err != nil {
			t.Fatal(err)
		}
		if errs := validate.Create(&job); (len(errs) == 0) != valid {
			t.Errorf("%s: got %v, want valid to be %v", zone, errs, valid)
		}
	}
}
