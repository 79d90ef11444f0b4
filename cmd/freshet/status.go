package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"strings"

	"github.com/freshet-go/freshet/internal/admin/status"
)

var statusCommand = command{
	name: "status", arguments: "APPLICATION [flags]", summary: "show an application's members, tasks, lag and state size",
	help: `Shows what Kafka knows of an application, whether it runs or not: its members,
each input partition with its task, lag and event time, and its changelogs' sizes.
The partitions that are furthest behind come first.

  freshet status orders`,
	setUp: func(flags *flag.FlagSet) action {
		connection := newConnection(flags)
		asJSON := flags.Bool("json", false, "print one JSON object")
		return func(ctx context.Context, args []string, stdout, stderr io.Writer) error {
			application, err := oneName("application id", args)
			if err != nil {
				return err
			}
			client, err := connection.dial(ctx, stderr)
			if err != nil {
				return err
			}
			defer client.Close()
			found, err := status.Read(ctx, client, application)
			if err != nil {
				return err
			}
			if *asJSON {
				return printJSON(stdout, found)
			}
			return printStatus(stdout, found)
		}
	},
}

func printStatus(w io.Writer, s *status.Status) error {
	lag := "Its lag is unknown: it has no offsets, as before its first run or after a reset."
	if s.Lag != nil {
		lag = fmt.Sprintf("Its lag is %d.", *s.Lag)
	}
	fmt.Fprintf(w, "Application %q is %s. %s\n", s.Application, s.State, lag)
	var tables []table
	if len(s.Members) > 0 {
		members := newTable(w, "MEMBER", "HOST", "WORKERS", "TASKS", "STANDBYS", "QUERY URL", "NOTE")
		for _, m := range s.Members {
			workers := ""
			if m.Workers > 0 {
				workers = number(m.Workers)
			}
			members.row(m.Name, m.Host, workers, strings.Join(m.Tasks, ","), strings.Join(m.Standbys, ","), m.QueryURL, m.Note)
		}
		tables = append(tables, members)
	}
	if len(s.Inputs) > 0 {
		inputs := newTable(w, "INPUT", "PARTITION", "TASK", "MEMBER", "COMMITTED", "END", "LAG", "EVENT TIME")
		for _, in := range s.Inputs {
			committed := ""
			if in.Committed != nil {
				committed = number(*in.Committed)
			}
			inputs.row(in.Topic, number(in.Partition), in.Task, in.Member, committed, number(in.End), number(in.Lag), instant(in.EventTime))
		}
		tables = append(tables, inputs)
	}
	if len(s.Stores) > 0 {
		stores := newTable(w, "STORE", "PARTITIONS", "CHANGELOG OFFSETS", "CHANGELOG SIZE")
		for _, store := range s.Stores {
			stores.row(store.Name, number(store.Partitions), number(store.Offsets), size(store.Bytes))
		}
		tables = append(tables, stores)
	}
	for _, t := range tables {
		fmt.Fprintln(w)
		if err := t.Flush(); err != nil {
			return err
		}
	}
	return nil
}

func size(bytes *int64) string {
	if bytes == nil {
		return "unknown: needs Describe on the cluster"
	}
	value, units := float64(*bytes), []string{"B", "KiB", "MiB", "GiB", "TiB"}
	for ; value >= 1024 && len(units) > 1; units = units[1:] {
		value /= 1024
	}
	return fmt.Sprintf("%.4g %s", value, units[0])
}
