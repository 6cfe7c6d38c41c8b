package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/test/large"
)

// server is a running whystuck serve.
type server struct {
	*exec.Cmd
	url string
}

func startServer(c *cluster) (*server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	address := listener.Addr().String()
	s := &server{exec.Command(*binary, "serve", "--kubeconfig", c.Kubeconfig, "-A", "--listen", address, "--data", c.Dir+"/history"), "http://" + address}
	return s, errors.Join(listener.Close(), s.Start())
}

func (s *server) get(path string) ([]byte, error) {
	response, err := http.Get(s.url + path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	return io.ReadAll(response.Body)
}

func (s *server) metric(name string) float64 {
	exposed, _ := s.get("/metrics")
	_, rest, _ := strings.Cut(string(exposed), "\n"+name+" ")
	line, _, _ := strings.Cut(rest, "\n")
	value, _ := strconv.ParseFloat(line, 64)
	return value
}

// opened sends the name of the subject of each finding that opens or changes.
func (s *server) opened() (<-chan string, error) {
	response, err := http.Get(s.url + "/api/v1/stream") //nolint:bodyclose // The reader below does.
	if err != nil {
		return nil, err
	}
	names := make(chan string, 1<<16)
	go func() {
		defer func() { _ = response.Body.Close() }()
		lines := bufio.NewScanner(response.Body)
		for lines.Buffer(nil, 16<<20); lines.Scan(); {
			var f finding.Finding
			if data, is := strings.CutPrefix(lines.Text(), "data: "); is && json.Unmarshal([]byte(data), &f) == nil {
				names <- f.Subject.Name
			}
		}
	}()
	return names, nil
}

// serve has 100 pods change each second, and a new fault come every 10 s and go when it has been shown.
func serve() error {
	c, err := startCluster(true)
	if err != nil {
		return err
	}
	defer c.Stop()
	s, err := startServer(c)
	if err != nil {
		return err
	}
	defer func() { _, _ = s.Process.Kill(), s.Wait() }()
	if err := wait.PollUntilContextTimeout(context.Background(), time.Second, 5*time.Minute, false, func(context.Context) (bool, error) {
		report, _ := s.get("/api/v1/findings")
		_, err := complete(sample{stdout: report}, c.Cluster)
		return err == nil, nil
	}); err != nil {
		return fmt.Errorf("it does not show every finding: %w", err)
	}
	began, cpu := time.Now(), s.metric("process_cpu_seconds_total")
	delays, err := churn(c, s)
	if err != nil {
		return err
	}
	slices.Sort(delays)
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Process.Pid))
	fmt.Printf("serve: %.2f cores, peak %s; %d faults, shown after %v (median) and %v (worst)\n", (s.metric("process_cpu_seconds_total")-cpu)/time.Since(began).Seconds(),
		strings.Join(strings.Fields(string(regexp.MustCompile(`VmHWM:.*`).Find(status))), " "), len(delays), delays[len(delays)/2].Round(10*time.Millisecond), delays[len(delays)-1].Round(10*time.Millisecond))
	return nil
}

func churn(c *cluster, s *server) (delays []time.Duration, _ error) {
	opened, err := s.opened()
	if err != nil {
		return nil, err
	}
	fault, began := c.stuck[0].DeepCopy(), time.Now()
	var since time.Time
	for tick := 0; time.Since(began) < *span || !since.IsZero(); tick++ {
		var changed []kube.Object
		for i := range 10 {
			pod := c.running[(tick*10+i)%len(c.running)]
			pod.Annotations["example.test/tick"], changed = strconv.Itoa(tick), append(changed, pod)
		}
		if tick%100 == 0 && since.IsZero() {
			fault.Name, fault.UID, fault.OwnerReferences, fault.Status = fmt.Sprint("fault", tick), types.UID(fmt.Sprint("fault", tick)), nil, large.Unschedulable(metav1.Now(), c.Nodes)
			changed, since = append(changed, fault), time.Now()
		}
		if err := large.Seed(c.Etcd, slices.Values(changed)); err != nil {
			return nil, err
		}
		for len(opened) > 0 {
			if <-opened == fault.Name && !since.IsZero() {
				delays, since = append(delays, time.Since(since)), time.Time{}
				err = c.Client.CoreV1().Pods(fault.Namespace).Delete(context.Background(), fault.Name, metav1.DeleteOptions{})
			}
		}
		if err != nil || (!since.IsZero() && time.Since(since) > time.Minute) {
			return nil, errors.Join(err, errors.New("a fault did not come and go"))
		}
		if tick%1200 == 1199 {
			fmt.Printf("serve: after %v: %.0f MiB\n", time.Since(began).Round(time.Second), s.metric("process_resident_memory_bytes")/(1<<20))
		}
		time.Sleep(time.Until(began.Add(time.Duration(tick+1) * 100 * time.Millisecond)))
	}
	return delays, nil
}
