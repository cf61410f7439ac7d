vitals_test(analysis_test . vitals_analysis vitals_agent)
