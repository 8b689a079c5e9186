names = ['checks', 'git', 'lines', 'merge_settings', 'policy', 'view']
