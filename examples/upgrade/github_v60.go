//go:build v60

package main

import (
	"net/http"
	"net/url"

	"github.com/google/go-github/v60/github"
)

func newClient(httpClient *http.Client, token string) (client *github.Client, err error) {
	client = github.NewClient(httpClient).WithAuthToken(token)
	client.BaseURL, err = url.Parse(apiURL)
	return client, err
}

func issueWithNoLabels(title string) *github.IssueRequest {
	return &github.IssueRequest{Title: &title, Labels: &[]string{}}
}
