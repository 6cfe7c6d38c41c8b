// Package kubelet breaks real pods on real kubelets, and checks what the built binary says of them.
package kubelet

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Each fault of a whole node has a node to itself.
const (
	soundNode   = "node1"
	fullNode    = "node2"
	hangingNode = "node3"
	noCNINode   = "node4"
	lostNode    = "node5"
	nodes       = 5
)

// cluster is one run of the scripts in the folder of that name.
type cluster struct {
	state, binary string
}

func requireMachine(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs kubelets")
	}
	out, err := exec.Command("cluster/check.sh").CombinedOutput()
	var exit *exec.ExitError
	switch {
	case err == nil:
	case !errors.As(err, &exit):
		t.Skipf("SKIPPED: cluster/check.sh does not run: %v", err)
	case exit.ExitCode() != 1 && os.Getenv("WHYSTUCK_TEST_REQUIRE") != "":
		t.Fatalf("%s", out)
	default:
		t.Skipf("SKIPPED: %s", out)
	}
}

func startCluster(t *testing.T) *cluster {
	requireMachine(t)
	// The path has to be short enough for a socket, which that of t.TempDir may not be.
	state, err := os.MkdirTemp("", "whystuck-kubelet-")
	must(t, err)
	c := &cluster{state: state, binary: filepath.Join(state, "whystuck")}

	// In a session of its own, the script outlives an interrupt for long enough to clean up.
	hold := exec.Command("setsid", "cluster/hold.sh")
	var log bytes.Buffer
	hold.Env, hold.Stderr = append(os.Environ(), "STATE="+c.state, fmt.Sprint("NODES=", nodes)), &log
	stdin, err := hold.StdinPipe()
	must(t, err)
	stdout, err := hold.StdoutPipe()
	must(t, err)
	must(t, hold.Start())
	var cgroups []byte
	t.Cleanup(func() {
		if err := errors.Join(stdin.Close(), hold.Wait()); err != nil {
			t.Errorf("cluster/hold.sh: %v\n%s", err, &log)
		}
		for _, path := range append(strings.Fields(string(cgroups)), c.state) {
			if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("%s was left behind", path)
			}
		}
	})
	if !bufio.NewScanner(stdout).Scan() {
		t.Fatal("the cluster did not start")
	}
	cgroups, err = os.ReadFile(filepath.Join(c.state, "cgroups"))
	must(t, err)
	build(t, c.binary)
	return c
}

func build(t *testing.T, binary string) {
	// go test reuses a result until a file that the test process itself looked at changes.
	for _, dir := range []string{"cluster", "../../cmd", "../../internal", "../../go.mod"} {
		must(t, filepath.Walk(dir, func(_ string, _ fs.FileInfo, err error) error { return err }))
	}
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s", "-o", binary, "../../cmd/whystuck").CombinedOutput(); err != nil {
		t.Fatalf("go build: %v\n%s", err, out)
	}
}

// shell runs a script that has the functions of cluster/env.sh, in the cluster's folder.
func (c *cluster) shell(script, stdin string, args ...string) (string, error) {
	cmd := exec.Command("bash", append([]string{"-ec", `. cluster/env.sh; cd "$STATE"; ` + script, "bash"}, args...)...)
	var stderr bytes.Buffer
	cmd.Env, cmd.Stdin, cmd.Stderr = append(os.Environ(), "STATE="+c.state, "HOME="+c.state), strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", script, err, &stderr)
	}
	return string(out), err
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
