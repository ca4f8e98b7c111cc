dist_man_MANS = man/sluice.1 man/sluice.7

completionsdir = $(datadir)/bash-completion/completions
dist_completions_DATA = completion/sluice
