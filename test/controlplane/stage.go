package controlplane

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// Shell runs a script in which kubectl is the real one, aimed at this plane.
func (p *Plane) Shell(script, stdin string) (string, error) {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Env = []string{"KUBECONFIG=" + p.Kubeconfig, "HOME=" + p.Dir, "PATH=" + Bin() + string(filepath.ListSeparator) + os.Getenv("PATH")}
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", script, err, stderr.String())
	}
	return string(out), err
}

// Node returns a Ready node with 2 CPUs, 4Gi of memory and a limit of 110 pods, changed as the YAML says.
func Node(t testing.TB, name, changes string) *corev1.Node {
	t.Helper()
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux"}}}
	node.Status.Allocatable = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2"), corev1.ResourceMemory: resource.MustParse("4Gi"), corev1.ResourcePods: resource.MustParse("110")}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(time.Now().Add(-time.Hour))}}
	if err := yaml.UnmarshalStrict([]byte(changes), node); err != nil {
		t.Fatalf("node %s: %v", name, err)
	}
	node.Status.Capacity = node.Status.Allocatable
	return node
}
