package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

const (
	// forwardedHeader keeps a query from being forwarded twice.
	forwardedHeader = "Freshet-Forwarded"
	// absentHeader tells the 404 of an absent key from that of a wrong QueryURL.
	absentHeader = "Freshet-Absent"
	// staleHeader goes with it.
	staleHeader    = "Freshet-Stale"
	forwardTimeout = 10 * time.Second
)

// askOthers sees to each partition that find could not read, until one has the key. It returns the errors that remain.
func (h *queryHandler) askOthers(w http.ResponseWriter, r *http.Request, q *request, unread error) (answered bool, err error) {
	joined, several := unread.(interface{ Unwrap() []error })
	if !several {
		return false, unread
	}
	var remaining []error
	for _, err := range joined.Unwrap() {
		if r.Context().Err() != nil {
			return false, context.Cause(r.Context())
		}
		if answered, err = h.askFor(w, r, q, err); answered || len(q.result.entries) > 0 {
			return answered, nil
		}
		remaining = append(remaining, err)
	}
	return false, errors.Join(remaining...)
}

// askFor asks the owner of the partition that unread is about and then, if the query allows, its standbys.
func (h *queryHandler) askFor(w http.ResponseWriter, r *http.Request, q *request, unread error) (answered bool, err error) {
	var partition int32
	if elsewhere, ok := errors.AsType[*ElsewhereError](unread); ok {
		partition = elsewhere.Owner.Partition
		if elsewhere.Owner.URL != "" {
			if answered, err = h.forward(w, r, q, elsewhere.Owner); err == nil {
				return answered, nil
			}
			unread = fmt.Errorf("%w, but %w", elsewhere, err)
		}
	} else if unavailable, ok := errors.AsType[*unavailableError](unread); ok {
		partition = unavailable.partition
	} else {
		return false, unread
	}
	if !q.stale {
		return false, unread
	}
	return h.askStandbys(w, r, q, partition, unread)
}

// forward passes another instance's answer on, unless that is that the key is absent.
func (h *queryHandler) forward(w http.ResponseWriter, r *http.Request, q *request, to Owner) (answered bool, err error) {
	target, err := url.Parse(to.URL)
	if err != nil {
		return false, err
	}
	params := r.URL.Query()
	params.Set("partition", strconv.Itoa(int(to.Partition)))
	target = target.JoinPath(q.store.Name)
	target.RawQuery = params.Encode()

	timeout := forwardTimeout
	if q.stale {
		timeout = staleForwardTimeout
	}
	ctx, cancel := context.WithTimeout(r.Context(), timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return false, err
	}
	request.Header = http.Header{forwardedHeader: {"true"}, "Authorization": r.Header.Values("Authorization"), "Cookie": r.Header.Values("Cookie")}
	response, err := h.transport.RoundTrip(request)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	switch {
	case response.Header.Get(absentHeader) != "":
		stale, _ := time.ParseDuration(response.Header.Get(staleHeader)) // the first release sends none, and is never stale
		q.take(found{stale: stale})
		_, err = io.Copy(io.Discard, response.Body) // so that the connection is used again
		return false, err
	case response.StatusCode == http.StatusNotFound || response.Header.Get("Content-Type") != "application/json":
		return false, fmt.Errorf("what answers there (%s) is not its QueryHandler", response.Status)
	case response.StatusCode == http.StatusServiceUnavailable:
		return false, ErrStateUnavailable
	}
	w.WriteHeader(response.StatusCode)
	_, _ = io.Copy(w, response.Body) // too late to say that it failed
	return true, nil
}
