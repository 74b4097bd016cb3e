suite: speedtest
