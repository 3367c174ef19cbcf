//go:build !v60

package main

import (
	"net/http"

	"github.com/google/go-github/v93/github"
)

func newClient(httpClient *http.Client, token string) (*github.Client, error) {
	return github.NewClient(github.WithHTTPClient(httpClient), github.WithAuthToken(token), github.WithURLs(new(apiURL), nil))
}

func issueWithNoLabels(title string) github.CreateIssueRequest {
	return github.CreateIssueRequest{Title: title, Labels: []string{}}
}
