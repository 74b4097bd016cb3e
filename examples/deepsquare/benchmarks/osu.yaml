suite: {name: osu, ucx: true}
